"""The processes of a recording: waiting for them, and passing the user's signals on to them.

They are known by the log, which each has open and holds a shared lock on.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator

from envfuzz.engine.sandbox import procfs
from envfuzz.messages import log

_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_PASSED_ON |= {signal.SIGUSR1, signal.SIGUSR2}
_SI_KERNEL = 0x80
_POLL_SECONDS = 0.02
_SECONDS_BEFORE_NOTICE = 1


@contextlib.contextmanager
def signals_held() -> Iterator[Iterable[int]]:
    """A signal meant for the program must not cost the recording. Yields the earlier mask."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON | {signal.SIGCHLD})
    try:
        yield previous
    finally:
        while signal.sigtimedwait(_PASSED_ON, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


@contextlib.contextmanager
def guarded(log_fd: int) -> Iterator[None]:
    """If we die in the block, or leave it by an error, the tree is killed.

    It would otherwise go on filling a log that nobody can read. A daemon leaves its process group,
    so the kernel cannot do this for us. A shell waits for our end, and only then starts Python.
    """
    killer = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || exec "$@" <&2 2>&-', "-", *killer],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=log_fd,
        bufsize=0,
        start_new_session=True,
    ) as guard:
        assert guard.stdin
        yield
        with contextlib.suppress(BrokenPipeError):
            guard.stdin.write(b"\n")


class Tree:
    def __init__(self, log_fd: int, first: subprocess.Popen[bytes] | None = None) -> None:
        self._log_fd, self.first = log_fd, first
        self.was_interrupted = False

    @property
    def is_over(self) -> bool:
        if self.first and self.first.poll() is None:
            return False
        try:
            fcntl.flock(self._log_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def members(self) -> list[int]:
        """Our own opening of the log has no lock, and neither has the guard's."""
        name, found = os.readlink(f"/proc/self/fd/{self._log_fd}"), []
        for pid in procfs.process_ids():
            fds = [fd for fd, target in procfs.open_files(pid).items() if target == name]
            found += [pid] * any(procfs.is_locked(pid, fd) for fd in fds)
        return [pid for pid in found if pid != os.getpid()]

    def send_signal(self, number: int) -> None:
        """To the first process, which will know how to end the others, or else to all."""
        if self.first and self.first.poll() is None:
            self.first.send_signal(number)
            if number != signal.SIGKILL:
                return
        for pid in self.members():
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def kill(self) -> None:
        while not self.is_over:
            self.send_signal(signal.SIGKILL)
            time.sleep(_POLL_SECONDS)

    def wait(self, on_tick: Callable[[], None], announces: bool) -> None:
        """With signals held. `announces` says whether to tell the user of daemons."""
        assert self.first
        notice_time, interrupts = time.monotonic() + _SECONDS_BEFORE_NOTICE, 0
        while not self.is_over:
            caught = signal.sigtimedwait(_PASSED_ON | {signal.SIGCHLD}, _POLL_SECONDS)
            is_first_there = self.first.poll() is None
            if caught and caught.si_signo in _PASSED_ON:
                self.was_interrupted |= caught.si_signo not in (signal.SIGUSR1, signal.SIGUSR2)
                interrupts += caught.si_signo == signal.SIGINT and not is_first_there
                # What comes from the terminal has reached the program too.
                if caught.si_code != _SI_KERNEL or not is_first_there:
                    self.send_signal(signal.SIGKILL if interrupts > 1 else caught.si_signo)
            if is_first_there:
                notice_time = time.monotonic() + _SECONDS_BEFORE_NOTICE
            elif announces and time.monotonic() > notice_time:
                log.info(
                    "still recording processes in the background; Ctrl-C stops them, twice kills"
                )
                announces = False
            on_tick()


if __name__ == "__main__":
    Tree(sys.stdin.fileno()).kill()
