"""Waiting for the processes of a recording, and passing the user's signals on to them."""

import contextlib
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from envfuzz.messages import log

_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_PASSED_ON |= {signal.SIGUSR1, signal.SIGUSR2}
_SI_KERNEL = 0x80
_POLL_SECONDS = 0.02
_SECONDS_BEFORE_NOTICE = 1


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """A signal meant for the program must not cost the recording."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON | {signal.SIGCHLD})
    try:
        yield
    finally:
        while signal.sigtimedwait(_PASSED_ON, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def wait_for_tree(first: subprocess.Popen[bytes], log_fd: int) -> None:
    """With signals held. Every process of the tree shares a lock on the log's file."""
    while first.poll() is None:
        caught = signal.sigtimedwait(_PASSED_ON | {signal.SIGCHLD}, 10 * _POLL_SECONDS)
        # What comes from the terminal has reached the program too.
        if caught and caught.si_signo in _PASSED_ON and caught.si_code != _SI_KERNEL:
            first.send_signal(caught.si_signo)
    notice_time, interrupts = time.monotonic() + _SECONDS_BEFORE_NOTICE, 0
    while not _is_unlocked(log_fd):
        if caught := signal.sigtimedwait(_PASSED_ON, _POLL_SECONDS):
            interrupts += caught.si_signo == signal.SIGINT
            _signal_rest(log_fd, signal.SIGKILL if interrupts > 1 else caught.si_signo)
        if time.monotonic() > notice_time:
            log.info("still recording processes in the background; Ctrl-C stops them, twice kills")
            notice_time = float("inf")


def _is_unlocked(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _signal_rest(log_fd: int, number: int) -> None:
    """Of all processes, only this one and those of the tree have the log open."""
    ours = os.readlink(f"/proc/self/fd/{log_fd}")
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) != os.getpid() and ours in _open_files(process):
                os.kill(int(process.name), number)


def _open_files(process: Path) -> Iterator[str]:
    for link in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(link)
