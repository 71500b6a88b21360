"""Seeing the faults of every process, even of one whose parent or own handler hides them.

This takes ptrace. Where that is refused, the deaths of our own children are all that is seen.
"""

from __future__ import annotations

import contextlib
import os
import signal
from dataclasses import dataclass

from . import procfs, ptrace
from .scheduler import Scheduler

FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP}
FAULTS |= {signal.SIGSYS, signal.SIGABRT}

_TRACE_FORKS_AND_THREADS, _TRACE_CALLS_AND_EXECS = 0xE, 0x11
# A JVM, for one, handles faults all the time.
_FAULTS_KEPT = 256


@dataclass
class Fault:
    pid: int
    signal: int
    program: str | None = None
    module: str | None = None
    """The file whose code it happened in. None for a signal that was sent."""
    offset: int = 0
    """Of the instruction, in that file."""
    status: int | None = None
    """How its process ended: the exit status, or minus the signal."""


class Tracer:
    def __init__(self, scheduler: Scheduler | None = None) -> None:
        self.is_tracing, self.scheduler = False, scheduler
        self.faults: list[Fault] = []

    def attach(self, pid: int) -> None:
        with contextlib.suppress(OSError):
            options = _TRACE_FORKS_AND_THREADS | _TRACE_CALLS_AND_EXECS * bool(self.scheduler)
            ptrace.request(ptrace.SEIZE, pid, options)
            self.is_tracing = True

    def on_stop(self, thread: int, status: int) -> None:
        """Lets it go on as though it were not traced, unless the scheduler keeps it."""
        number, event = os.WSTOPSIG(status), status >> 16
        # It may be killed at any moment.
        with contextlib.suppress(OSError):
            if self.scheduler and self.scheduler.on_stop(thread, status):
                return
            if not event and number in FAULTS:
                self.faults = [*self.faults[-_FAULTS_KEPT:], _fault_of(thread, number)]
        is_group_stop = event == ptrace.EVENT_STOP and number != signal.SIGTRAP
        way = ptrace.SYSCALL if self.scheduler and self.scheduler.watches(thread) else ptrace.CONT
        with contextlib.suppress(ProcessLookupError):
            ptrace.request(ptrace.LISTEN if is_group_stop else way, thread, 0 if event else number)

    def on_end(self, pid: int, status: int) -> Fault | None:
        """Returns the fault that it died of."""
        if self.scheduler:
            self.scheduler.on_end(pid)
        own = [each for each in self.faults if each.pid == pid and each.status is None]
        is_unseen = -status in FAULTS and -status not in (each.signal for each in own)
        # The threads of a traced process end one by one, and only its own id has the fault.
        if is_unseen and (not self.is_tracing or -status == signal.SIGSYS):
            own.append(Fault(pid, -status))
            self.faults.append(own[-1])
        for each in own:
            each.status = status
        return next((each for each in reversed(own) if each.signal == -status), None)


def _fault_of(thread: int, number: int) -> Fault:
    fault = Fault(procfs.process_of(thread), number, os.readlink(f"/proc/{thread}/exe"))
    if ptrace.signal_code(thread) <= 0:
        return fault
    place = ptrace.registers(thread)["rip"]
    for each in procfs.mapped_files(thread):
        if 0 <= place - each.start < each.size:
            fault.module, fault.offset = each.path, place - each.start + each.offset
    return fault
