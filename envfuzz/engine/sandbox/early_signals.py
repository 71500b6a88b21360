"""Having a real signal arrive at the moment that a switch names, and at no other."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import time
from collections import Counter
from collections.abc import Sequence

from . import procfs, ptrace
from .switches import Switch
from .syscalls import SYS_TGKILL, syscall

# EINTR, and the kernel's own codes for a call that is to be restarted.
_INTERRUPTED = (-errno.EINTR, -512, -513, -514, -516)
# A stopped thread uses no processor time, so these timers would never expire.
_OF_PROCESSOR_TIME = (signal.SIGVTALRM, signal.SIGPROF)
_LONGEST_WAIT = 12
_LONGEST_IDLE = 0.5


class EarlySignals:
    def __init__(self, pid: int, switches: Sequence[Switch]) -> None:
        self._pid, self._switches = pid, switches
        self._held: dict[int, bytes] = {}
        """The siginfo of each that has come too soon."""
        self._sent: dict[int, bytes | None] = {}
        self._sent_ahead = Counter[int]()
        self._held_since, self._is_awaited = 0.0, False

    def holds_back(self, thread: int, number: int) -> bool:
        """The thread is about to get the signal."""
        if number in self._sent:
            if info := self._sent.pop(number):
                ptrace.set_signal_info(thread, info)
            return False
        if self._sent_ahead[number]:
            self._sent_ahead[number] -= 1
            return True
        switch = next((s for s in self._switches if s.signal == number and not s.is_done), None)
        if not switch:
            return False
        # In the model too, a timer expires while the program waits.
        registers = ptrace.registers(thread)
        is_waiting = registers["orig_rax"] >= 0 and registers["rax"] in _INTERRUPTED
        if switch.comes_by_itself and is_waiting and not self._is_awaited:
            return False
        self._held[number], self._held_since = ptrace.signal_info(thread), time.monotonic()
        return True

    def _send(self, number: int, thread: int) -> None:
        """The kernel passes over a thread that is stopped, so the receiver is named."""
        self._sent[number] = self._held.pop(number, None)
        takers = (each for each in (self._pid, thread) if not procfs.blocks(each, number))
        with contextlib.suppress(ProcessLookupError):
            if taker := next(takers, None):
                syscall(SYS_TGKILL, self._pid, taker, number)
            else:
                os.kill(self._pid, number)

    def send(self, switch: Switch, thread: int, since: float) -> bool:
        """The thread has been at the switch since that time. False while it has to stay there."""
        number = switch.signal
        self._is_awaited = False
        if number in self._held or not switch.comes_by_itself or number in _OF_PROCESSOR_TIME:
            self._sent_ahead[number] += number not in self._held
            self._send(number, thread)
        elif not procfs.is_pending(thread, number):
            self._is_awaited = time.monotonic() < since + _LONGEST_WAIT
            return not self._is_awaited
        switch.is_done = True
        return True

    def release_if_idle(self) -> None:
        """All threads sleep, perhaps for want of a signal that is held back."""
        if time.monotonic() > self._held_since + _LONGEST_IDLE:
            for number in list(self._held):
                self._send(number, self._pid)
