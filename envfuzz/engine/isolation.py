"""A sandbox that processes of ours can join, as under `record --isolate`."""

import contextlib
import io
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from envfuzz.engine.sandbox.namespaces import SCRIPT, start_bubblewrap
from envfuzz.engine.sandbox.syscalls import SYS_SETNS, syscall
from envfuzz.errors import SandboxError

# The first gives the right to join the others.
_NAMESPACES = ("user", "mnt", "net")


def check_sandbox() -> None:
    """Raises SandboxError, with the reason, if none can start here."""
    with sandbox():
        pass


@contextlib.contextmanager
def sandbox(
    writable: Iterable[Path] = (), needed: Iterable[str] = (), sockets: Iterable[Path] = ()
) -> Iterator[Callable[[], None]]:
    """Yields the function that takes a new process into it, for Popen's `preexec_fn`.

    Only what is written to the `writable` folders lasts. /tmp is empty but for what is `needed`,
    and the machine's sockets are out of reach, apart from those given.
    """
    shared = [(path, "--bind") for path in writable] + [(path, "--ro-bind") for path in sockets]
    options = [word for path, how in shared for word in (how, str(path), str(path))]
    wanted = {"needed": list(needed), "shared": [str(path) for path, _ in shared]}
    with contextlib.ExitStack() as stack:
        fds = [stack.enter_context(each).fileno() for each in _open_namespaces(options, wanted)]

        def join() -> None:
            directory = os.getcwd()
            for fd in fds:
                syscall(SYS_SETNS, fd, 0)
            os.chdir(directory)

        yield join


def _name_servers() -> list[str]:
    """With their addresses on loopback, a lookup is sent and refused, so its name is recorded."""
    with contextlib.suppress(OSError):
        text = Path("/etc/resolv.conf").read_text("latin-1")
        return re.findall(r"^nameserver\s+(?!127\.|::1\b)([\da-f.:]+)", text, re.MULTILINE)
    return []


def _open_namespaces(options: list[str], wanted: dict[str, list[str]]) -> list[io.FileIO]:
    """They last as long as they are open, or have a process in them."""
    replies, reply = os.pipe()
    request = json.dumps(wanted | {"hosts": _name_servers(), "reply_fd": reply})
    with open(replies, "rb") as pipe, tempfile.TemporaryFile() as errors:
        try:
            holder = start_bubblewrap(
                options, [*SCRIPT, "hold"], [reply], stdin=subprocess.PIPE, stderr=errors
            )
        except OSError as error:
            raise SandboxError(f"no sandbox can start: {error.strerror}") from None
        finally:
            os.close(reply)
        with contextlib.suppress(BrokenPipeError), holder:
            assert holder.stdin
            holder.stdin.write(f"{request}\n".encode())
            holder.stdin.flush()
            if pid := pipe.readline().strip():
                return [io.FileIO(f"/proc/{int(pid)}/ns/{name}") for name in _NAMESPACES]
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise SandboxError(f"no sandbox can start: {said or f'bwrap gave status {holder.returncode}'}")
