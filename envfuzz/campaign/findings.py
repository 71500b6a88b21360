"""Confirming and saving what the runtime reports."""

import queue
import threading

from envfuzz import layout
from envfuzz.errors import ReplayError
from envfuzz.inputs import Inputs
from envfuzz.out import FINDING_KINDS, Out
from envfuzz.replayer import Replayer
from envfuzz.runtime import Report, is_fault
from envfuzz.triage.faults import HANG_MILLISECONDS, Examiner, Fault
from envfuzz.triage.keeping import Keeper

__all__ = ["Findings", "is_fault"]

# A hang also has to outlast this many times --timeout.
_HANG_FACTOR = 4
# Confirming a hang takes a second, so no more than this many wait for it.
_WAITING_HANGS = 4
_NEW, _REPEATED, _CLOSE, _HANG = range(4)


class Findings:
    """A finding is saved only once a fresh process, with no coverage, has repeated it."""

    def __init__(self, out: Out, inputs: Inputs, replayer: Replayer, timeout: int) -> None:
        self._out, self._inputs = out, inputs
        self._examiner = Examiner(replayer, max(HANG_MILLISECONDS, _HANG_FACTOR * timeout))
        self._keeper = Keeper(out, inputs, replayer.recording.log, self._examiner)
        self.counts = self._count()
        self.unconfirmed = 0
        self.crashed = threading.Event()
        """Set by a confirmed crash or abort, new or not."""
        self._waiting: queue.PriorityQueue[tuple[int, int, Report | None]] = queue.PriorityQueue()
        self._serial = 0
        self._places: set[tuple[int, int, int]] = set()
        self._hang_slots = threading.Semaphore(_WAITING_HANGS)

    def _count(self) -> dict[str, int]:
        return {kind: len(self._out.findings(kind)) for kind in FINDING_KINDS}

    def submit(self, report: Report) -> None:
        self._serial += 1
        place = report.world, report.outcome.place, report.outcome.caller
        if report.outcome.kind != layout.OUTCOME_TIMEOUT:
            self._waiting.put((_REPEATED if place in self._places else _NEW, self._serial, report))
            self._places.add(place)
        elif self._hang_slots.acquire(blocking=False):
            self._waiting.put((_HANG, self._serial, report))

    def close(self) -> None:
        """Faults that are waiting are still confirmed; hangs are not."""
        self._waiting.put((_CLOSE, 0, None))

    def confirm_until_closed(self) -> None:
        while report := self._waiting.get()[2]:
            self._confirm(report)
            if report.outcome.kind == layout.OUTCOME_TIMEOUT:
                self._hang_slots.release()

    def _confirm(self, report: Report) -> None:
        changes = self._inputs.from_runtime(report.world, report.changes())
        timed_out = report.outcome.kind == layout.OUTCOME_TIMEOUT
        try:
            fault = self._examiner.examine(changes)
        except ReplayError:
            self.unconfirmed += 1
            return
        if isinstance(fault, Fault) and (fault.signal or timed_out):
            self._keeper.keep(fault, changes)
            self.counts.update(self._count())
            if fault.signal:
                self.crashed.set()
        elif not timed_out:
            self.unconfirmed += 1
