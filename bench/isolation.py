"""Running a subject where it can harm nothing, with instrumented files in place of the originals.

The subject runs as `nobody`, in its own process and mount namespaces, with a private /tmp and only
a loopback network. Since replacements are mounted over the real paths, an instrumented run differs
from a plain one in nothing else. Setting this up takes root.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from envfuzz.engine.sandbox.namespaces import set_up_loopback
from envfuzz.engine.sandbox.syscalls import syscall

_SYS_UNSHARE, _CLONE_NEWUSER, _CLONE_NEWNET = 272, 0x10000000, 0x40000000
_NOBODY = "65534"
# /run holds the sockets of the system's services, which a network namespace does not hide.
_PRIVATE = ("/tmp", "/run", "/dev/shm")
_UNSHARE = ["unshare", "--net", "--ipc", "--uts", "--pid", "--mount-proc", "--kill-child"]
_ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "HOME": "/tmp", "LANG": "C.UTF-8"}


class Outcome(NamedTuple):
    status: int | None  # None after a timeout
    stdout: bytes
    stderr: bytes


def enter_loopback_network() -> None:
    """For this process, which must have one thread, and for all that it starts."""
    user, group = os.geteuid(), os.getegid()
    syscall(_SYS_UNSHARE, _CLONE_NEWNET | _CLONE_NEWUSER * bool(user), about="unshare")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    set_up_loopback()


def require_root() -> None:
    if os.geteuid():
        sys.exit("error: run this as root, so that it can isolate the programs that it starts")


def run_isolated(
    command: Sequence[str], replacements: Mapping[Path, Path], timeout: float
) -> Outcome:
    """Run `command` with each key of `replacements` showing the contents of its value."""
    steps = [
        ["ip", "link", "set", "lo", "up"],
        *(["mount", "--bind", str(new), str(old)] for old, new in replacements.items()),
        *(["mount", "-t", "tmpfs", "tmpfs", folder] for folder in _PRIVATE),
        ["cd", "/tmp"],
        ["setpriv", "--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups", "--nnp", *command],
    ]
    # The shell stays as process 1, which ignores signals that the subject must not.
    script = " && ".join(map(shlex.join, steps)) + "; exit $?"
    try:
        done = subprocess.run(
            [*_UNSHARE, "env", "--default-signal", "sh", "-c", script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=_ENVIRONMENT,
            timeout=timeout,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return Outcome(None, b"", b"")
    return Outcome(done.returncode, done.stdout, done.stderr)
