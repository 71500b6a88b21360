"""Seeing the faults of every process, even of one whose parent or own handler hides them.

This takes ptrace. Where that is refused, the deaths of our own children are all that is seen.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import signal
import struct
from dataclasses import dataclass
from pathlib import Path

from .syscalls import SYS_PTRACE, syscall

FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP}
FAULTS |= {signal.SIGSYS, signal.SIGABRT}

_CONT, _GETREGS, _GETSIGINFO, _SEIZE, _LISTEN = 7, 12, 0x4202, 0x4206, 0x4208
_TRACE_FORKS_AND_THREADS = 0xE
_EVENT_STOP = 128
_REGISTERS = struct.Struct("128xQ80x")
_SIGINFO = struct.Struct("8xi116x")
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
    def __init__(self) -> None:
        self.is_tracing = False
        self.faults: list[Fault] = []

    def attach(self, pid: int) -> None:
        with contextlib.suppress(OSError):
            syscall(SYS_PTRACE, _SEIZE, pid, 0, _TRACE_FORKS_AND_THREADS)
            self.is_tracing = True

    def on_stop(self, thread: int, status: int) -> None:
        """Lets it go on as though it were not traced."""
        number, event = os.WSTOPSIG(status), status >> 16
        # It may be killed at any moment.
        with contextlib.suppress(OSError):
            if not event and number in FAULTS:
                self.faults = [*self.faults[-_FAULTS_KEPT:], _fault_of(thread, number)]
        is_group_stop = event == _EVENT_STOP and number != signal.SIGTRAP
        with contextlib.suppress(ProcessLookupError):
            syscall(
                SYS_PTRACE, _LISTEN if is_group_stop else _CONT, thread, 0, 0 if event else number
            )

    def on_end(self, pid: int, status: int) -> Fault | None:
        """Returns the fault that it died of."""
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
    folder = Path(f"/proc/{thread}")
    (pid,) = re.findall(rb"^Tgid:\s*(\d+)", (folder / "status").read_bytes(), re.MULTILINE)
    fault = Fault(int(pid), number, os.readlink(folder / "exe"))
    if _fetch(_GETSIGINFO, thread, _SIGINFO) <= 0:
        return fault
    place = _fetch(_GETREGS, thread, _REGISTERS)
    for row in (folder / "maps").read_bytes().splitlines():
        extent, _, offset, _, _, *path = row.split(maxsplit=5)
        start, end = (int(each, 16) for each in extent.split(b"-"))
        if path and start <= place < end:
            fault.module, fault.offset = os.fsdecode(path[0]), place - start + int(offset, 16)
    return fault


def _fetch(request: int, thread: int, layout: struct.Struct) -> int:
    buffer = ctypes.create_string_buffer(layout.size)
    syscall(SYS_PTRACE, request, thread, 0, buffer)
    return int(layout.unpack(buffer.raw)[0])
