"""Checkpoints of the run under gdb, and running it from one to a moment that is asked for."""

import itertools
import os
import struct
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Unpack

from envfuzz.debug.inspection import Inspection, Registers
from envfuzz.engine import layout

Search = layout.SearchFields

# A checkpoint is taken after this many seconds of running, or this many times what one costs.
_PERIOD, _COST_FACTOR = 0.01, 20
# The most that are kept, and the most once memory is short.
_MOST, _MOST_IF_SHORT = 32, 6
_NEWEST_KEPT = 3
_MOST_CHANGES = 2
# Seconds. Each round of a search takes slices that are this many times shorter. One may be used
# up before the program runs at all, so they double after so many.
SHORTEST_SLICE, SLICE_DIVISOR, SLICES_PER_ROUND = 8e-6, 4, 8
# After so many writes to a watched page that changed nothing watched, values are sampled instead.
MOST_NEAR_MISSES = 20_000
SAMPLING = "the watched page is written very often, so a change that is soon undone may be missed"


class InterruptedByUserError(Exception):
    pass


@dataclass
class Points:
    """Breakpoints and watchpoints."""

    breakpoints: set[int] = field(default_factory=set)
    watchpoints: dict[tuple[int, int, int], str] = field(default_factory=dict)
    """By address, size and gdb's type: its word for a stop there."""

    def fields(self) -> Search:
        watched = list(self.watchpoints.items())

        def packed(numbers: list[int]) -> bytes:
            return struct.pack(f"<{len(numbers)}Q", *numbers)

        return {
            "breakpoints": packed(list(self.breakpoints)),
            "breakpoint_count": len(self.breakpoints),
            "watched": packed([key[0] for key, _ in watched]),
            "watched_sizes": packed([key[1] for key, _ in watched]),
            "watched_count": len(watched),
            "watches_reads": sum((word != "watch") << n for n, (_, word) in enumerate(watched)),
        }

    @property
    def can_be_sampled(self) -> bool:
        return set(self.watchpoints.values()) == {"watch"}

    def values(self, inspection: Inspection) -> Mapping[int, bytes]:
        return {address: inspection.read(address, size) for address, size, _ in self.watchpoints}


class Checkpoint(NamedTuple):
    number: int
    seconds: float
    """Roughly how long the program had run."""


class _Earlier(NamedTuple):
    """The history up to a moment at which gdb changed registers or memory."""

    checkpoints: list[Checkpoint]
    end: Checkpoint
    registers: Registers


class History:
    """No checkpoint in `checkpoints` is later than the present moment, and the latest is last."""

    def __init__(self, inspection: Inspection, wants_stop: Callable[[], bool]) -> None:
        self.inspection, self.wants_stop = inspection, wants_stop
        self._program_count = inspection.stop.program_count
        self._numbers, self._places = itertools.count(1), set[int]()
        self._earlier: list[_Earlier] = []
        self._cost, self._free_at_first = 0.0, os.sysconf("SC_AVPHYS_PAGES")
        self._is_changed = False
        self.seconds = 0.0
        self._furthest = 0.0
        """A repeat is slowed by its traps, and yet gets no further than this."""
        self.is_patient = False
        self.steps: int | None = None
        """How many instructions the present is after the latest checkpoint, if that is known."""
        self.checkpoints: list[Checkpoint] = []
        self.mark()
        # It is the parent of all the others, so the history starts with a copy.
        self.checkpoints = []
        self.mark()

    @property
    def period(self) -> float:
        return max(_PERIOD, _COST_FACTOR * self._cost)

    @property
    def present(self) -> float:
        return min(self.seconds, self._furthest)

    def take(self) -> Checkpoint:
        """One that the caller drops."""
        number = next(n for n in self._numbers if n % layout.CHECKPOINT_LIMIT not in self._places)
        self._places.add(number % layout.CHECKPOINT_LIMIT)
        start = time.monotonic()
        self.inspection.checkpoint(number)
        # A busy machine makes one now and then slow.
        self._cost = min(time.monotonic() - start, 2 * self._cost or 1)
        return Checkpoint(number, self.present)

    def drop(self, *checkpoints: Checkpoint) -> None:
        for each in checkpoints:
            self._places.remove(each.number % layout.CHECKPOINT_LIMIT)
            self.inspection.drop(each.number)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.inspection.restore(checkpoint.number)
        self.seconds = checkpoint.seconds
        self.steps = 0 if [checkpoint] == self.checkpoints[-1:] else None

    def mark(self) -> None:
        """Adds the present. Older checkpoints are thinned out, so that their gaps grow with age."""
        if self.inspection.stop.is_tree or self.inspection.stop.is_inside:
            return
        kept, self.steps = self.checkpoints, 0
        kept.append(self.take())
        is_short = os.sysconf("SC_AVPHYS_PAGES") < self._free_at_first // 4
        while len(kept) > (_MOST_IF_SHORT if is_short else _MOST):
            self.drop(kept.pop(min(range(1, len(kept) - _NEWEST_KEPT), key=self._worth)))

    def _worth(self, index: int) -> float:
        before, after = (self.checkpoints[index + step].seconds for step in (-1, 1))
        return (after - before) / (self.seconds - before or 1)

    def rewind(self, checkpoint: Checkpoint) -> None:
        """Goes to one of `checkpoints`, and forgets the later ones."""
        while self.checkpoints[-1] != checkpoint:
            self.drop(self.checkpoints.pop())
        self.restore(checkpoint)

    def note_change(self) -> None:
        """Before gdb writes. No earlier checkpoint leads to what follows."""
        stop = self.inspection.stop
        if self._is_changed or stop.is_tree:
            return
        self._earlier.append(_Earlier(self.checkpoints, self.take(), stop.registers))
        self.checkpoints, self.steps, self._is_changed = [], None, True
        # The oldest holds the run itself.
        if len(self._earlier) > _MOST_CHANGES:
            forgotten = self._earlier.pop(1)
            self.drop(*forgotten.checkpoints, forgotten.end)

    def undo_changes(self) -> bool:
        """Goes to before gdb's latest changes, or before the whole of a call that it has made."""
        if not self._earlier:
            return False
        registers = self.inspection.current_registers()
        same = (n for n, each in enumerate(self._earlier) if each.registers == registers)
        index = next(same, len(self._earlier) - 1)
        for each in self._earlier[index + 1 :]:
            self.drop(*each.checkpoints, each.end)
        self.drop(*self.checkpoints)
        self.checkpoints, end, _ = self._earlier[index]
        self._earlier, self._is_changed = self._earlier[:index], False
        self.restore(end)
        self.drop(end)
        return True

    def run(self, flags: int = 0, seconds: float = 0, **wanted: Unpack[Search]) -> Search:
        """For at most so long, unless that is 0."""
        if self._is_changed:
            self._is_changed = False
            self.mark()
        self.is_patient |= bool(wanted.get("is_repeat") or wanted.get("watched_count"))
        wanted |= {"program_count": self._program_count, "is_patient": self.is_patient}
        wanted |= {"nanoseconds": int(seconds * 1e9), "end": layout.SEARCH_GOES_ON}
        start, self.steps = time.monotonic(), None
        found = self.inspection.search(wanted, flags)
        self.seconds += min(time.monotonic() - start, seconds or float("inf"))
        if not wanted.get("is_repeat"):
            self._furthest = max(self._furthest, self.seconds)
        return found

    def goes_on(self, found: Search) -> bool:
        """Whether only its time was up."""
        if found["end"] or self.inspection.stop.reason not in _PASSING:
            return False
        if self.wants_stop():
            raise InterruptedByUserError
        return True

    def run_marking(self, flags: int = 0, **wanted: Unpack[Search]) -> Search:
        """To the end of the search, with checkpoints on the way."""
        while True:
            # A fault that is about to be delivered belongs to the run that follows.
            is_due = self.checkpoints and self.seconds - self.checkpoints[-1].seconds >= self.period
            if is_due and not flags & layout.RESUME_DELIVERS:
                self.mark()
            wanted = self.run(flags, self.period, **wanted)
            flags &= ~layout.RESUME_DELIVERS
            if not self.goes_on(wanted):
                return wanted


_PASSING = (layout.STOP_INTERRUPT, layout.STOP_START)
