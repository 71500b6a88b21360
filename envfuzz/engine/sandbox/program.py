"""The program and all that it starts, watched from process 1 of the sandbox."""

from __future__ import annotations

import contextlib
import fcntl
import math
import os
import resource
import select
import signal
import termios
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from . import procfs
from .deadlocks import has_deadlock
from .namespaces import drop_capabilities
from .scheduler import Scheduler
from .tracer import Fault, Tracer

MEMORY_LIMIT = 4 << 30
FILE_LIMIT = 2 << 30
_PROCESS_LIMIT = 1024
# A program that sleeps, or shares its processor, gets this many times its limit by the clock.
_CLOCK_FACTOR = 3
_TICK, _DEADLOCK_TICK = 0.002, 0.2
_WALL = 0x40000000
# With this limit the kernel neither writes a core dump nor starts the machine's handler for one.
_NO_CORE = 1


class Program:
    def __init__(
        self, seconds: float, known_to_crash: Collection[str], threads: Mapping[str, Any]
    ) -> None:
        """`seconds` are of processor time. The programs that are `known_to_crash` may do so.
        `threads` is the content of threads.json, or empty."""
        self.scheduler = Scheduler(threads) if threads.get("switches") else None
        self.tracer, self.status, self.used = Tracer(self.scheduler), 0, 0.0
        self._has_seen_deadlock = False
        self._deadlock_time = time.monotonic() if threads.get("deadlock") else math.inf
        self.end: str | None = None
        """ "exit", "crash", "deadlock", or a limit: "time", "memory" or "processes"."""
        self.crash: Fault | None = None
        self.deadline = time.monotonic() + _CLOCK_FACTOR * seconds
        self._seconds, self._known_to_crash = seconds, known_to_crash
        self._first = 0
        self._readers: dict[int, Callable[[], object]] = {}
        self._poll, self._has_written = select.poll(), False
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self._woken = woken
        self.watch(woken, lambda: os.read(woken, 4096))

    def watch(self, fd: int, read: Callable[[], object]) -> None:
        """Calls `read` whenever the descriptor is ready, until that returns nothing or fails."""
        self._readers[fd] = read
        self._poll.register(fd, select.POLLIN)

    def forget(self, fd: int) -> None:
        if self._readers.pop(fd, None):
            self._poll.unregister(fd)

    def start(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        descriptors: Mapping[int, int],
        terminal: int | None,
        is_traced: bool,
    ) -> None:
        """`descriptors` says which of ours each of the program's is."""
        (their_go, go), (failures, their_failures) = os.pipe(), os.pipe()
        self._first = os.fork()
        if not self._first:
            os.close(go)
            os.read(their_go, 1)
            _execute(command, environment, descriptors, terminal, their_failures)
        if is_traced:
            self.tracer.attach(self._first)
        for fd in (their_go, go, their_failures):
            os.close(fd)
        with open(failures, "rb") as pipe:
            if number := int(pipe.read() or 0):
                raise OSError(number, os.strerror(number), command[0])

    def _members(self) -> list[int]:
        return [pid for pid in procfs.process_ids() if pid != os.getpid()]

    def _reap(self) -> None:
        try:
            while not self.end and (child := os.waitpid(-1, os.WNOHANG | _WALL))[0]:
                if os.WIFSTOPPED(child[1]):
                    self.tracer.on_stop(*child)
                    continue
                status = os.waitstatus_to_exitcode(child[1])
                fault = self.tracer.on_end(child[0], status)
                if fault and fault.program not in self._known_to_crash:
                    self.end, self.crash = "crash", fault
                if self.crash or child[0] == self._first:
                    self.status = 128 - status if status < 0 else status
        except ChildProcessError:
            self.end = "exit"
        if self.scheduler and not self.end:
            # A thread may be killed at any moment.
            with contextlib.suppress(OSError):
                self.scheduler.tick()

    def _check_deadlock(self) -> None:
        """It has to be seen twice, since the threads are not all looked at in the same instant."""
        if not self.end and time.monotonic() >= self._deadlock_time:
            found = any(map(has_deadlock, self._members()))
            self.end = "deadlock" if found and self._has_seen_deadlock else None
            self._has_seen_deadlock, self._deadlock_time = found, time.monotonic() + _DEADLOCK_TICK

    def _check_limits(self) -> None:
        usages, own = [procfs.usage_of(pid) for pid in self._members()], os.times()
        used = own.children_user + own.children_system + sum(each.seconds for each in usages)
        self.used = max(self.used, used)
        if self.end:
            return
        if self.used > self._seconds or time.monotonic() > self.deadline:
            self.end = "time"
        elif sum(each.memory for each in usages) > MEMORY_LIMIT:
            self.end = "memory"
        elif len(usages) > _PROCESS_LIMIT:
            self.end = "processes"

    def serve(self, seconds: float) -> bool:
        """Reads what the program has written. False if nothing came in that time."""
        ready = self._poll.poll(1000 * seconds)
        for fd, _ in ready:
            self._has_written |= fd != self._woken
            try:
                goes_on = self._readers[fd]()
            except OSError as error:
                goes_on = isinstance(error, BlockingIOError)
            if not goes_on:
                self.forget(fd)
        return bool(ready)

    def wait(self, is_done: Callable[[], object], seconds: float = math.inf) -> bool:
        """False if the time ran out, or the run has ended."""
        deadline = time.monotonic() + seconds
        while not self.end:
            if is_done():
                return True
            if (now := time.monotonic()) >= deadline:
                break
            while not self.end and (left := now + _TICK - time.monotonic()) > 0:
                self.serve(left)
                self._reap()
            self._check_limits()
            self._check_deadlock()
        return False

    def is_asleep(self) -> bool:
        return procfs.are_asleep(self._members()) or self.is_paused()

    def is_paused(self) -> bool:
        """Whether the schedule keeps a thread from running, and the others sleep."""
        return bool(self.scheduler and self.scheduler.is_waiting)

    def finish_schedule(self) -> None:
        """A paused thread is not idle, and a deadlock takes a moment to be sure of."""
        while self.scheduler and self.scheduler.has_paused and not self.end:
            self.wait(bool, _TICK)
            self.settle()
        if self._deadlock_time < math.inf:
            self.wait(bool, 3 * _DEADLOCK_TICK)

    def settle(self, seconds: float = math.inf) -> bool:
        """Waits until it is seen asleep twice, since one process may just have woken another.
        One that keeps writing may sleep only until that is read."""
        states = [False]

        def has_slept() -> bool:
            states[:] = states[-1], self.is_asleep() and not self._has_written
            self._has_written = False
            return all(states)

        return self.wait(has_slept, seconds)

    def send_signal(self, number: int) -> None:
        """To the first process, or to the daemons that it has left."""
        for pid in self._members():
            if procfs.usage_of(pid).parent == os.getpid():
                os.kill(pid, number)


def _execute(
    command: Sequence[str],
    environment: Mapping[str, str],
    descriptors: Mapping[int, int],
    terminal: int | None,
    failures: int,
) -> NoReturn:
    try:
        above = max([2, *descriptors]) + 1
        failures = fcntl.fcntl(failures, fcntl.F_DUPFD_CLOEXEC, above)
        if terminal is not None:
            os.setsid()
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        moved = {n: fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, above) for n, fd in descriptors.items()}
        for number, fd in moved.items():
            os.dup2(fd, number)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        for kind, most in ((resource.RLIMIT_CORE, _NO_CORE), (resource.RLIMIT_FSIZE, FILE_LIMIT)):
            with contextlib.suppress(ValueError):
                resource.setrlimit(kind, (most, most))
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        drop_capabilities()
        os.execve(command[0], list(command), environment)
    except OSError as error:
        os.write(failures, str(error.errno).encode())
    finally:
        os._exit(127)
