"""Comparing runs whose fresh heap memory is filled with different bytes.

A run repeats exactly. So whatever differs between two such runs stems from memory that the program
has read before writing it.
"""

import contextlib
import functools
import math
import os
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz.debug.inspection import Inspection, inspected
from envfuzz.engine import layout
from envfuzz.errors import ReplayError
from envfuzz.world.checks import choose_checked
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.replayer import Replayer

_RUN_MILLISECONDS = 10_000
# A fill byte may make a loop endless, and the search takes dozens of runs. So each gets only this
# many times as long as the run with zeros, start-up included.
_PATIENCE = 4
_ALL_BLOCKS = 2**63
_FIRST_COUNT, _COUNT_FACTOR, _MOST_BLOCKS = 256, 16, 2**32
_STRETCH = struct.Struct("<4I")


class Block(NamedTuple):
    """Of code."""

    module: str
    address: int


class _Trace(NamedTuple):
    calls: list[tuple[int, int]]
    """The site and the data of each."""
    marks: bytes
    """Empty unless the run came to an end of its own."""
    milliseconds: int


@dataclass
class Difference:
    byte: int
    """That fresh memory held in one run. In the other it held zeros."""
    data: dict[int, int] = field(default_factory=dict)
    """For each site at which other data was written, the number of its first such call."""
    blocks: dict[Block, int] = field(default_factory=dict)
    """Those that only one run reached, each with that run's byte."""
    turn: tuple[int, int] | None = None
    """The site and the number of the first call that the run with zeros did not make."""

    def __bool__(self) -> bool:
        return bool(self.data or self.blocks or self.turn)

    def without(self, other: "Difference") -> "Difference":
        return Difference(
            self.byte,
            {site: call for site, call in self.data.items() if site not in other.data},
            {block: byte for block, byte in self.blocks.items() if block not in other.blocks},
            None if self.turn and other.turn and self.turn[0] == other.turn[0] else self.turn,
        )

    @property
    def key(self) -> object:
        """Differences with one key most likely have one cause."""
        return frozenset(self.blocks) or next(iter(self.data), None) or (self.turn and self.turn[0])


def filling_fields(
    replayer: Replayer, byte: int, count: int = _ALL_BLOCKS, **more: int
) -> layout.PlanFields:
    """For the replayer's next launch."""
    fields = layout.FillingFields(byte=byte, count=count, **more)  # type: ignore[typeddict-item]
    return {"filling": replayer.plan.add(layout.Filling.pack(**fields))}


class Comparer:
    def __init__(self, plain: Replayer, inputs: Inputs) -> None:
        self._plain, self._inputs = plain, inputs
        recording, stack = plain.recording, plain.companions
        modules = choose_checked(recording, inputs, None)
        self._marked = stack.enter_context(Replayer(recording, inputs, covered=(), marked=modules))
        self._fd = os.memfd_create("envfuzz-marks")
        stack.callback(os.close, self._fd)
        ends = (first + len(rows) // _STRETCH.size for first, rows in self._marked.marks.values())
        self._size = max(ends, default=0) + layout.PAGE
        self._unchanged = functools.cache(self._of_unchanged)

    def compare(self, changes: Changes) -> Difference | None:
        """What differs with no change already counts only for a patch that changes nothing."""
        zeros = self._trace(changes, 0, 0)
        for byte in (layout.FIRST_FILL, layout.SECOND_FILL):
            if found := self._difference(changes, zeros, byte, _ALL_BLOCKS):
                return found
        return None

    def find_allocation(self, changes: Changes, byte: int) -> int:
        """The number of the first heap block whose content makes a difference. 0 if runs differ
        even with no such block, as they may when a timer preempts a thread."""
        zeros = self._trace(changes, 0, 0)
        low, high = 0, _FIRST_COUNT
        if self._difference(changes, zeros, byte, 0):
            return 0
        while not self._difference(changes, zeros, byte, high):
            low, high = high, high * _COUNT_FACTOR
            if high > _MOST_BLOCKS:
                return 0
        while low + 1 < high:
            middle = (low + high) // 2
            differs = self._difference(changes, zeros, byte, middle)
            low, high = (low, middle) if differs else (middle, high)
        return high

    def difference_of(self, changes: Changes, byte: int, block: int) -> Difference:
        """With only the blocks up to that one filled."""
        return self._difference(changes, self._trace(changes, 0, 0), byte, block)

    @contextlib.contextmanager
    def inspected(
        self, changes: Changes, byte: int, count: int, **more: int
    ) -> Iterator[Inspection]:
        fields = filling_fields(self._plain, byte, count, **more)
        fields |= {"timeout_ms": _RUN_MILLISECONDS, "checks": 0}
        with inspected(self._plain, changes, **fields) as inspection:
            yield inspection

    def _difference(self, changes: Changes, zeros: _Trace, byte: int, count: int) -> Difference:
        limit = min(_PATIENCE * zeros.milliseconds, _RUN_MILLISECONDS)
        found = self._between(zeros, self._trace(changes, byte, count, limit), byte)
        log = self._plain.recording.log
        if not found or all(
            self._inputs[n].message.data(log) == d for n, d in changes.data.items()
        ):
            return found
        return found.without(self._unchanged(changes.world, byte))

    def _of_unchanged(self, world: int, byte: int) -> Difference:
        nothing = Changes(world, {})
        traces = self._trace(nothing, 0, 0), self._trace(nothing, byte, _ALL_BLOCKS)
        return self._between(*traces, byte)

    def _trace(
        self, changes: Changes, byte: int, count: int, milliseconds: int = _RUN_MILLISECONDS
    ) -> _Trace:
        os.ftruncate(self._fd, 0)
        os.ftruncate(self._fd, self._size)
        fields = filling_fields(self._marked, byte, count, lists_calls=True)
        fields |= {"marks_fd": self._fd, "emulation": layout.EMULATION_SILENT}
        fields = self._marked.replay_fields(changes, **fields | {"timeout_ms": milliseconds})
        calls, has_ended, start = [], False, time.monotonic()
        with self._marked.launch(fields, [self._fd]) as (_, reports):
            for report in reports:
                if report.kind == layout.REPORT_CALL:
                    calls.append(layout.ListedCall.codec.unpack(report.body))
                elif report.kind == layout.REPORT_OUTCOME:
                    has_ended = report.outcome.kind != layout.OUTCOME_TIMEOUT
                    # A crash is no call, but one run may have it and the other not.
                    calls += [(report.outcome.kind, 0)] * has_ended
                elif report.kind == layout.REPORT_FAILURE:
                    raise ReplayError(report.text)
        marks = os.pread(self._fd, self._size, 0) if has_ended else b""
        return _Trace(calls, marks, math.ceil(1000 * (time.monotonic() - start)))

    def _between(self, zeros: _Trace, filled: _Trace, byte: int) -> Difference:
        found = Difference(byte)
        for number, (first, second) in enumerate(zip(zeros.calls, filled.calls, strict=False), 1):
            if first[0] != second[0]:
                found.turn = second[0], number
                break
            if first != second:
                found.data.setdefault(first[0], number)
        if zeros.marks and filled.marks and zeros.marks != filled.marks:
            for module, (first_mark, rows) in self._marked.marks.items():
                for at, (address, *_) in enumerate(_STRETCH.iter_unpack(rows), first_mark):
                    if bool(zeros.marks[at]) != bool(filled.marks[at]):
                        found.blocks[Block(module, address)] = byte if filled.marks[at] else 0
        return found
