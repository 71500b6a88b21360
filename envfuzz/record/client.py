"""`record --client`: running a client once the server listens, and then stopping the server."""

import contextlib
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from envfuzz.engine import lifeline
from envfuzz.engine.sandbox import procfs
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log
from envfuzz.record.tree import Tree

_LISTEN_SECONDS, _NOTICE_SECONDS = 60, 5
# A server may open one socket after another. It is ready once it has slept for this long with
# the same ones, or has been busy with them for the longer time.
_QUIET_SECONDS, _BUSY_SECONDS = 0.25, 5
# A server gets this long to obey each of these signals.
_STOP_SECONDS, _STOP_SIGNALS = 5, (signal.SIGTERM, signal.SIGINT, signal.SIGKILL)


class Client:
    """Call `advance` again and again while the tree runs, and then `finish`."""

    def __init__(
        self,
        command: str,
        tree: Tree,
        stack: contextlib.ExitStack,
        environment: Mapping[str, str],
        directory: Path | None,
        join: Callable[[], None] | None,
    ) -> None:
        self._command, self._tree, self._stack = command, tree, stack
        self._environment, self._directory, self._join = environment, directory, join
        self._process: subprocess.Popen[bytes] | None = None
        self._sent: list[int] = []
        self._steps = self._script()

    def advance(self) -> None:
        next(self._steps, None)

    def finish(self) -> None:
        """A server that ends by itself leaves its client time to read the last reply."""
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0 if self._tree.was_interrupted else _STOP_SECONDS)

    def status(self, of_server: int) -> int:
        """The server's, unless that ended because we told it to. Then it is the client's."""
        if self._tree.was_interrupted:
            return of_server
        if not self._process:
            why = (
                f"did not listen in {_LISTEN_SECONDS} s"
                if self._sent
                else "ended before it listened"
            )
            raise EnvfuzzError(f"the client was not run: the program {why}. The recording is kept")
        own = self._process.returncode or 0
        if own:
            log.warning(
                f"the client ended with status {own}: the recording may hold less than you meant"
            )
        if of_server and of_server not in (128 + each for each in self._sent):
            return of_server
        return own if own >= 0 else 128 - own

    def _script(self) -> Iterator[None]:
        yield from self._await_listening()
        if self._sockets() and not self._tree.was_interrupted:
            self._process = self._stack.enter_context(
                lifeline.started(
                    ["/bin/sh", "-c", self._command],
                    env=self._environment,
                    cwd=self._directory,
                    preexec_fn=self._prepare,
                    start_new_session=True,
                )
            )
            while self._process.poll() is None:
                yield
            yield from self._await_quiet()
        for number in _STOP_SIGNALS:
            self._sent.append(number)
            deadline, was_first_there = time.monotonic() + _STOP_SECONDS, self._is_first_there()
            self._tree.send_signal(number)
            while time.monotonic() < deadline:
                yield
                # A shell in front of the server dies without passing the signal on.
                if was_first_there and not (was_first_there := self._is_first_there()):
                    self._tree.send_signal(number)
        self._tree.kill()

    def _prepare(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        if self._join:
            self._join()

    def _is_first_there(self) -> bool:
        return bool(self._tree.first and self._tree.first.poll() is None)

    def _sockets(self) -> set[int]:
        members = self._tree.members()
        names = {name for pid in members for name in procfs.open_files(pid).values()}
        listeners = procfs.listeners(members[0]) if members else ()
        return {each.inode for each in listeners if f"socket:[{each.inode}]" in names}

    def _await_listening(self) -> Iterator[None]:
        start, has_told = time.monotonic(), False
        while time.monotonic() < start + _LISTEN_SECONDS:
            if sockets := self._sockets():
                yield from self._await_quiet()
                if sockets == self._sockets():
                    return
            elif time.monotonic() > start + _NOTICE_SECONDS and not has_told:
                log.info("waiting for the program to listen on a socket")
                has_told = True
            yield

    def _await_quiet(self) -> Iterator[None]:
        """A timer may wake it now and then."""
        start = quiet_since = time.monotonic()
        was_asleep = True
        while (now := time.monotonic()) < min(quiet_since + _QUIET_SECONDS, start + _BUSY_SECONDS):
            is_asleep = procfs.are_asleep(self._tree.members())
            quiet_since, was_asleep = quiet_since if is_asleep or was_asleep else now, is_asleep
            yield
