"""What a recording shows of threads and signals, from which schedule:// is derived."""

import bisect
import signal
import struct
from collections.abc import Collection

from envfuzz.engine import layout
from envfuzz.world.events import FORKS, Event
from envfuzz.world.nodes import Message

_CLONE_THREAD = 0x10000
_SI_TIMER, _SI_KERNEL = -2, 0x80
# The number, the code and the sender.
_SIGINFO = struct.Struct("<i4xi4xi")
_INTERVAL_TIMERS = (signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF)
_OUTWARD_ON_DESCRIPTOR = {"write", "writev", "sendto", "sendmsg", "close"}
_NOTED = {*FORKS, *_OUTWARD_ON_DESCRIPTOR, "kill", "rt_sigaction"}
_NOTED |= {"alarm", "setitimer", "timer_create"}


class Concurrency:
    """Of one program of a process. runtime/model/sched/switches.c has the same rules for where a
    schedule begins, and for the calls that another process could notice."""

    def __init__(self) -> None:
        self._first_thread: int | None = None
        self._first_actions: dict[int, int] = {}
        self._timer_signals: set[int] = set()
        self._outside_signals: set[int] = set()
        self._relatives_signals: set[int] = set()
        self._outward_calls: list[int] = []

    def note_call(self, event: Event, name: str, index: int) -> None:
        if name not in _NOTED:
            return
        if name == "clone" and event.args[0] & _CLONE_THREAD:
            self._first_thread = self._first_thread or index
        elif name == "rt_sigaction":
            if event.args[1] and not event.failed:
                self._first_actions.setdefault(event.integer(0), index)
        elif name == "alarm":
            self._timer_signals |= {signal.SIGALRM} if event.integer(0) else set()
        elif name == "setitimer":
            self._timer_signals.update(() if event.failed else [_INTERVAL_TIMERS[event.integer(0)]])
        elif name == "timer_create":
            self._timer_signals.add(signal.SIGALRM)
        elif name not in _OUTWARD_ON_DESCRIPTOR or event.integer(0) > 2:
            self._outward_calls.append(index)

    def note_handler(self, info: bytes, pid: int) -> None:
        number, code, sender = _SIGINFO.unpack_from(info)
        if code == _SI_TIMER or (code == _SI_KERNEL and number in _INTERVAL_TIMERS):
            self._timer_signals.add(number)
        elif code == _SI_KERNEL or number == signal.SIGCHLD or (code <= 0 and sender != pid):
            self._outside_signals.add(number)

    @property
    def has_threads(self) -> bool:
        return self._first_thread is not None

    @property
    def movable_signals(self) -> set[int]:
        """Those that have a handler, and come from a timer or from another process."""
        return (self._timer_signals | self._outside_signals) & self._first_actions.keys()

    def comes_by_itself(self, number: int) -> bool:
        """Whether a native run gets it with no help: from a timer, or from a relative."""
        return number in self._timer_signals | self._relatives_signals

    @property
    def start(self) -> int | None:
        """The event of the call at which the schedule begins, if there is any choice to make."""
        starts = [self._first_thread, *(self._first_actions[n] for n in self.movable_signals)]
        return min((each for each in starts if each is not None), default=None)

    def note_relatives(self, signals: list[Message], relatives: Collection[int]) -> None:
        """A process of the same tree may have sent its signal in answer to this one's calls."""
        before = bisect.bisect(self._outward_calls, self.start or 0)
        for message in signals:
            number, _, sender = _SIGINFO.unpack_from(message.made or bytes(_SIGINFO.size))
            if sender in relatives:
                self._relatives_signals.add(number)
                calls = bisect.bisect_left(self._outward_calls, message.arrival)
                message.prompt = max(calls - before, 0)


def ends_unaided(end: Event | None, signals: list[Message]) -> bool:
    """Whether a process has exited, and no signal from outside may have been the cause."""
    outside = (m for m in signals if m.made and not m.flags & layout.MESSAGE_OWN)
    causes = (m for m in outside if _SIGINFO.unpack_from(m.made or b"")[0] != signal.SIGCHLD)
    return bool(end and not end.number and not any(causes))
