"""When a process's children ended, stopped and went on, as far as its wait calls could tell."""

import os
import signal
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.world.events import Event
from envfuzz.world.nodes import Message

_CLD_EXITED, _CLD_KILLED, _CLD_DUMPED, _CLD_CONTINUED = 1, 2, 3, 6
_CORE_FLAG, _STOPPED, _CONTINUED = 0x80, 0x7F, 0xFFFF


def waited_for(event: Event, name: str) -> tuple[int, int]:
    """The pid and the wait status that a wait4 or a waitid gave."""
    if name == "wait4":
        return event.result, int.from_bytes(event.data(1), "little")
    return _from_siginfo(event.data(2))


def _from_siginfo(info: bytes) -> tuple[int, int]:
    code, pid, value = (int.from_bytes(info[i : i + 4], "little") for i in (8, 16, 24))
    statuses = {_CLD_EXITED: value << 8, _CLD_KILLED: value, _CLD_DUMPED: value | _CORE_FLAG}
    return pid, statuses.get(code, _CONTINUED if code == _CLD_CONTINUED else value << 8 | _STOPPED)


def is_end(status: int) -> bool:
    return os.WIFEXITED(status) or os.WIFSIGNALED(status)


@dataclass
class Children:
    changes: list[Message] = field(default_factory=list)
    """In the order in which the process waited for them. Each holds a wait status."""
    count: int = 0
    _unreaped: dict[int, Message] = field(default_factory=dict)
    _looked_at: set[int] = field(default_factory=set)
    """Those whose end a wait has reported without reaping them."""
    _last_fruitless: int = -1

    def _change(self, event: Event, index: int, pid: int, status: int) -> Message:
        data = (status % 2**32).to_bytes(4, "little")
        return Message([], len(data), event.offset, index, value=pid, made=data)

    def note_end(self, end: Event, pid: int, index: int) -> None:
        """The child's own last event. `index` is that of the parent's next."""
        self._unreaped[pid] = self._change(end, index, pid, end.number or (end.result & 0xFF) << 8)

    def note_signal(self, event: Event, index: int) -> None:
        if event.number == signal.SIGCHLD and event.kind == layout.EVENT_SIGNAL:
            pid, status = _from_siginfo(event.data(0))
            if is_end(status):
                self._unreaped.setdefault(pid, self._change(event, index, pid, status))

    def note_wait(self, event: Event, name: str, index: int, last_wakening: int) -> None:
        pid, status = waited_for(event, name)
        if not pid:
            self._last_fruitless = index
            return
        known = self._unreaped.get(pid) if is_end(status) else None
        options = event.args[2 if name == "wait4" else 3]
        change = self._change(event, index, pid, status)
        if known:
            change.made = change.made if event.data(1 if name == "wait4" else 2) else known.made
        if options & os.WNOHANG:
            # It had happened by the time that the process last woke, or that the child logged it.
            earliest = known.arrival if known else last_wakening
            change.arrival = min(max(earliest, self._last_fruitless + 1), index)
            change.event = known.event if known else change.event
        if known and pid in self._looked_at:
            change.arrival, change.event = known.arrival, known.event
        if options & os.WNOWAIT and name == "waitid":
            if is_end(status):
                self._unreaped[pid] = change
                self._looked_at.add(pid)
            return
        if known:
            del self._unreaped[pid]
        self.changes.append(change)

    def note_none_left(self) -> None:
        """Those that it has not waited for have left no zombie."""
        self.changes += self._unreaped.values()
        self._unreaped.clear()

    def finish(self) -> None:
        for end in self._unreaped.values():
            end.arrival = max(end.arrival, self._last_fruitless + 1)
            self.changes.append(end)
