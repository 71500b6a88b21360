"""Forcing the schedule of threads.json on a real process.

As in the model, one thread runs at a time, until it waits. The others are kept in ptrace stops.
"""

from __future__ import annotations

import contextlib
import errno
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import procfs, ptrace
from .early_signals import EarlySignals
from .switches import Switch

_SYSCALL_STOP, _TRAP_HWBKPT = signal.SIGTRAP | 0x80, 4
_RT_SIGACTION, _SCHED_YIELD, _CLONE, _CLONE3, _CLONE_THREAD = 13, 24, 56, 435, 0x10000
_CALLS_BETWEEN_TURNS, _CALLS_OF_PAUSE = 64, 4096
# Seconds: after which a thread that computes lets the next one start, after which a pause ends
# though others still compute, and for which the threads keep their turns after the last switch.
_TURN, _LONGEST_PAUSE, _AFTERMATH = 0.25, 1.0, 3.0
# Real sleeps end later than the model's.
_DELAY_FACTOR, _DELAY_MARGIN = 1.25, 0.1


@dataclass(eq=False)
class _Thread:
    id: int
    number: int
    is_stopped: bool = False
    breakpoints: tuple[int, ...] = ()
    paused_until: float | None = None
    loaded: tuple[int, bytes] | None = None
    """What a split instruction has read, and where."""
    awaited: Switch | None = None
    """It stays stopped until the timer of this one expires."""


class Scheduler:
    def __init__(self, script: Mapping[str, Any]) -> None:
        self._lineage, self._first_signals = tuple(script["process"]), script["signals"]
        self._switches = [Switch(each) for each in script["switches"]]
        self._lineages: dict[int, tuple[int, ...]] = {}
        self._children: dict[int, int] = {}
        self._unborn: set[int] = set()
        """Those that have stopped before their parent has told of them."""
        self._threads: dict[int, _Thread] = {}
        self._paused: list[_Thread] = []
        self._running: _Thread | None = None
        self._signals = EarlySignals(0, [])
        self._pid = self._made = self._calls = self._calls_at_pause = self._next = 0
        self._last_number = 1
        self._turn_start = self._last_switch = 0.0
        self._has_begun = self._is_over = False

    @property
    def unforced(self) -> list[str]:
        return [each.failure for each in self._switches if not each.is_done]

    @property
    def has_paused(self) -> bool:
        return bool(self._paused)

    @property
    def is_waiting(self) -> bool:
        """Whether a thread is paused, and all others sleep."""
        return bool(self._paused) and not self._ready() and self._all_sleep()

    def on_stop(self, thread: int, status: int) -> bool:
        """True if it has dealt with the stop."""
        number, event = status >> 8 & 0xFF, status >> 16
        if event == ptrace.EVENT_EXEC and not self._lineages:
            self._add_process(thread, ())
        elif event in (ptrace.EVENT_FORK, ptrace.EVENT_VFORK, ptrace.EVENT_CLONE):
            self._on_birth(thread, ptrace.new_thread(thread))
        elif self._lineages and thread not in self._lineages:
            self._unborn.add(thread)
            return True
        own = self._threads.get(thread)
        if not own or (event == ptrace.EVENT_STOP and number != signal.SIGTRAP):
            return False
        own.is_stopped = True
        if number == _SYSCALL_STOP:
            self._on_syscall(own)
        elif not event and number == signal.SIGTRAP and ptrace.signal_code(thread) == _TRAP_HWBKPT:
            place = ptrace.registers(thread)["rip"]
            self._count_hit(own, [s for s in self._pending(own) if s.address(self._pid) == place])
        elif not event:
            own.is_stopped = False
            if self._has_begun and self._signals.holds_back(thread, number):
                ptrace.request(ptrace.SYSCALL, thread)
                return True
            return False
        if self._is_over or not self._has_begun or (own is self._running and not own.awaited):
            self._resume(own)
        return True

    def watches(self, thread: int) -> bool:
        """Whether it is to stop at each call."""
        return thread in self._threads and not self._is_over

    def on_end(self, thread: int) -> None:
        own = self._threads.pop(thread, None)
        self._paused = [each for each in self._paused if each is not own]

    def _add_process(self, pid: int, lineage: tuple[int, ...]) -> None:
        self._lineages[pid] = lineage
        if lineage == self._lineage:
            self._pid = pid
            self._signals = EarlySignals(pid, self._switches)
            self._running = self._add_thread(pid)

    def _add_thread(self, thread: int) -> _Thread:
        self._made += 1
        return self._threads.setdefault(thread, _Thread(thread, self._made))

    def _on_birth(self, parent: int, child: int) -> None:
        pid, lineage = procfs.process_of(parent), self._lineages[parent]
        if procfs.process_of(child) == pid:
            self._lineages[child] = lineage
            if pid == self._pid:
                self._add_thread(child)
        else:
            self._children[pid] = self._children.get(pid, 0) + 1
            self._add_process(child, (*lineage, self._children[pid]))
        if child in self._unborn:
            self._unborn.remove(child)
            if not self.on_stop(child, ptrace.EVENT_STOP << 16 | signal.SIGTRAP << 8):
                ptrace.request(ptrace.CONT, child)

    def _pending(self, own: _Thread) -> list[Switch]:
        return [each for each in self._switches if each.thread == own.number and not each.is_done]

    def _on_syscall(self, own: _Thread) -> None:
        registers = ptrace.registers(own.id)
        call, first = registers["orig_rax"], registers["rdi"]
        if registers["rax"] != -errno.ENOSYS:
            return
        if not self._has_begun:
            is_action = call == _RT_SIGACTION and registers["rsi"] and first in self._first_signals
            flags = (
                int.from_bytes(ptrace.peek(own.id, first), "little") if call == _CLONE3 else first
            )
            self._has_begun = bool(
                is_action or (call in (_CLONE, _CLONE3) and flags & _CLONE_THREAD)
            )
            self._turn_start = self._last_switch = time.monotonic()
            return
        # The model lacks clone3, so there the C library falls back on clone.
        self._calls, call = self._calls + 1, _CLONE if call == _CLONE3 else call
        self._count_hit(own, [each for each in self._pending(own) if each.call == call])
        is_turn_over = call == _SCHED_YIELD or not self._calls % _CALLS_BETWEEN_TURNS
        if is_turn_over and own is self._running and self._ready() != [own] and not own.awaited:
            self._running = None

    def _count_hit(self, own: _Thread, switches: list[Switch]) -> None:
        for each in filter(Switch.is_due_at_hit, switches):
            self._last_switch = time.monotonic()
            if each.signal:
                own.awaited = each
                continue
            each.is_done = True
            if memory := each.split_memory(self._pid, ptrace.registers(own.id)):
                own.loaded = memory[0], ptrace.peek(own.id, memory[0])[: memory[1]]
            for other in self._paused:
                other.paused_until = self._last_switch
            delay = each.delay and _DELAY_FACTOR * each.delay + _DELAY_MARGIN
            own.paused_until = self._last_switch + delay
            self._paused = [other for other in self._paused if other is not own] + [own]
            self._calls_at_pause, self._next = self._calls, each.to
            self._turn_start = self._last_switch
        if own.paused_until is not None and own is self._running:
            self._running = None

    def _resume(self, own: _Thread) -> None:
        places = (each.address(self._pid) for each in self._pending(own) if self._has_begun)
        wanted = tuple(dict.fromkeys(filter(None, places)))[: ptrace.BREAKPOINT_COUNT]
        own.is_stopped = False
        with contextlib.suppress(OSError):
            if own.loaded:
                ptrace.poke(own.id, *own.loaded)
            if wanted != own.breakpoints:
                own.breakpoints = wanted
                ptrace.set_breakpoints(own.id, wanted)
        own.loaded = None
        with contextlib.suppress(ProcessLookupError):
            ptrace.request(ptrace.CONT if self._is_over else ptrace.SYSCALL, own.id)

    def _ready(self) -> list[_Thread]:
        stopped = (each for each in self._threads.values() if each.is_stopped)
        return [each for each in stopped if each.paused_until is None and not each.awaited]

    def _all_sleep(self) -> bool:
        free = (each.id for each in self._threads.values() if not each.is_stopped)
        return all(procfs.is_asleep(self._pid, each) for each in free)

    def _unpause(self, own: _Thread) -> None:
        own.paused_until = None
        self._paused.remove(own)

    def _give_turn(self) -> None:
        """To the thread that the last switch names, or else to the next in the ring."""
        now = time.monotonic()
        has_settled = self._all_sleep()
        if not has_settled and now < self._turn_start + _TURN:
            return
        for own in list(self._paused):
            assert own.paused_until is not None
            has_lasted = self._calls > self._calls_at_pause + _CALLS_OF_PAUSE
            if (
                own.number == self._next
                or has_lasted
                or now > own.paused_until + _LONGEST_PAUSE
                or (has_settled and not self._ready() and now >= own.paused_until)
            ):
                self._unpause(own)
                break
        last = self._last_number
        ready = sorted(self._ready(), key=lambda t: (t.number != self._next, t.number <= last))
        if ready:
            self._running, self._turn_start, self._next = ready[0], now, 0
            self._last_number = ready[0].number
            self._resume(ready[0])
        elif has_settled and not self._paused:
            self._signals.release_if_idle()

    def tick(self) -> None:
        """After each batch of stops, and every few milliseconds."""
        if not self._has_begun or self._is_over:
            return
        for own in self._threads.values():
            if own.awaited and self._signals.send(own.awaited, own.id, self._last_switch):
                own.awaited = None
                if own is self._running:
                    self._resume(own)
        if any(each.awaited for each in self._threads.values()):
            return
        self._give_turn()
        is_done = not self.unforced and not self._paused
        if is_done and time.monotonic() > self._last_switch + _AFTERMATH:
            self._is_over = True
            for own in self._ready():
                self._resume(own)
