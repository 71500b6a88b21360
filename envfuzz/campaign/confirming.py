"""Confirming and saving what the runtime reports."""

import contextlib
import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.suspects import Suspects
from envfuzz.engine import layout
from envfuzz.engine.runtime import Report
from envfuzz.errors import ReplayError
from envfuzz.findings.buckets import Signature
from envfuzz.findings.escapes import is_asked_for, is_feature
from envfuzz.findings.examining import SAVED_HANG_MILLISECONDS, Examiner
from envfuzz.findings.fault import Fault
from envfuzz.findings.keeping import Keeper
from envfuzz.findings.minimizing import without_needless
from envfuzz.findings.schedules import annotated
from envfuzz.findings.session import Session
from envfuzz.findings.verify.verifier import Verifier
from envfuzz.store.out import Out
from envfuzz.store.verdicts import count_findings
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.replayer import Replayer

# A hang also has to outlast this many times --timeout.
_HANG_FACTOR = 4
# A brief run, for this fraction of the hang's time, shows whether it is in a known loop.
_BRIEF_DIVISOR = 20
# After examining a timeout, wait a multiple of the time that took before the next. The multiple
# doubles each time, and starts again after a new hang.
_LEAST_REST, _MOST_REST = 4, 32
_WAITING_HANGS = 64
# How many likely suspects are still compared once the campaign is over.
_LAST_SUSPECTS = 8
_NEW, _REPEATED, _CLOSE, _WAKE = range(4)


class Findings:
    """A finding is saved only once a fresh process, with no coverage, has repeated it."""

    def __init__(self, out: Out, inputs: Inputs, replayer: Replayer, options: FuzzOptions) -> None:
        self._out, self._inputs = out, inputs
        self._hang_ms = max(SAVED_HANG_MILLISECONDS, _HANG_FACTOR * (options.timeout or 0))
        self._examiner = Examiner(replayer, self._hang_ms)
        self._session = session = Session(out, replayer.recording, inputs, self._examiner)
        self._verifier = Verifier(session) if options.verify else None
        self._keeper = Keeper(session, self._verifier.verify if self._verifier else None)
        self._log = replayer.recording.log
        self._controls: dict[int, bool] = {}
        self.counts = count_findings(out)
        self.unconfirmed = 0
        self.crashed = threading.Event()
        """Set by a confirmed crash, abort or deadlock, new or not."""
        self._waiting: queue.PriorityQueue[tuple[int, int, Report | None]] = queue.PriorityQueue()
        self._serials = itertools.count()
        self._places: set[tuple[int, int, int]] = set()
        self._hangs: deque[Report] = deque(maxlen=_WAITING_HANGS)
        self._hang_time, self._rest = 0.0, _LEAST_REST
        self._suspects: Suspects | None = None
        self._differences: set[object] = set()
        self._features: set[Signature] = set()

    def look_for_uninit(self, unchanged: Iterable[Changes]) -> None:
        self._suspects = Suspects()
        self._suspects.likely.extend(unchanged)

    def suspect(self, changes: Changes, is_likely: bool) -> None:
        if self._suspects and changes.data:
            (self._suspects.likely if is_likely else self._suspects.entries).append(changes)
            self._waiting.put((_WAKE, next(self._serials), None))

    def submit(self, report: Report) -> None:
        place, serial = (report.world, report.outcome.place, report.outcome.caller), self._serials
        if report.outcome.kind == layout.OUTCOME_TIMEOUT:
            self._hangs.append(report)
            self._waiting.put((_WAKE, next(serial), None))
        else:
            self._waiting.put((_REPEATED if place in self._places else _NEW, next(serial), report))
            self._places.add(place)

    def close(self) -> None:
        """Faults that are waiting are still confirmed; hangs are not."""
        self._waiting.put((_CLOSE, 0, None))

    def stop_verifying(self) -> None:
        """From another thread. What is found is still saved."""
        if self._verifier:
            self._verifier.cancel()

    @property
    def _hangs_saved(self) -> int:
        return self.counts["hangs"] + self.counts["slow"]

    def confirm_until_closed(self) -> None:
        self._keeper.verify_rest()
        self.counts = count_findings(self._out)
        while True:
            jobs = [(self._hang_time, self._confirm_hang)] if self._hangs else []
            if self._suspects and (due := self._suspects.due):
                jobs.append((due, self._compare_suspect))
            due, job = min(jobs, key=lambda each: each[0], default=(None, None))
            patience = None if due is None else max(due - time.monotonic(), 0)
            try:
                urgency, _, report = self._waiting.get(timeout=patience)
            except queue.Empty:
                assert job
                job()
                continue
            if urgency == _CLOSE:
                for _ in range(
                    min(len(self._suspects.likely), _LAST_SUSPECTS) if self._suspects else 0
                ):
                    self._compare_suspect()
                return
            if report:
                self._confirm(report)

    def _confirm_hang(self) -> None:
        start, known = time.monotonic(), self._hangs_saved
        self._confirm(self._hangs.popleft())
        self._rest = _LEAST_REST if self._hangs_saved > known else min(2 * self._rest, _MOST_REST)
        end = time.monotonic()
        self._hang_time = end + self._rest * (end - start)

    def _compare_suspect(self) -> None:
        assert self._suspects
        start, changes = time.monotonic(), replace(self._suspects.take(), is_uninit=True)
        with contextlib.suppress(ReplayError):
            if fault := self._examiner.examine_uninit(changes, self._differences):
                self._keep(fault, changes)
        self._suspects.charge(time.monotonic() - start)

    def _keep(self, fault: Fault, changes: Changes) -> None:
        self._keeper.keep(fault, changes)
        self.counts = count_findings(self._out)
        if not fault.is_timeout:
            self.crashed.set()

    def _without_needless(self, fault: Fault, changes: Changes) -> tuple[Fault, Changes]:
        """Each further change, and a schedule above all, may keep a native run from the fault."""
        if fault.is_timeout or len(changes.data) < 2 or not self._keeper.wants(fault, changes):
            return fault, changes
        return without_needless(self._session, fault, changes)

    def _dies_unchanged(self, changes: Changes) -> bool:
        """Whether the program also dies if the model takes over there with nothing changed."""
        first = self._inputs.first_message(changes)
        if first not in self._controls:
            same = Changes(changes.world, {first: self._inputs[first].message.data(self._log)})
            control = self._examiner.examine(same)
            self._controls[first] = isinstance(control, Fault) and not control.is_timeout
        return self._controls[first]

    def _is_emulation_error(self, fault: Fault, changes: Changes) -> bool:
        # The runtime reports this only once it has seen another schedule end well.
        if list(changes.data) == [self._inputs.processes[changes.world].schedule_message]:
            return False
        return not fault.is_timeout and self._dies_unchanged(changes)

    def _is_feature(self, fault: Fault, changes: Changes) -> bool:
        if is_asked_for(fault, changes, self._inputs, self._log):
            return True
        if (
            fault.canaries
            and fault.signature not in self._features
            and self._keeper.wants(fault, changes)
            and is_feature(fault, changes, self._inputs, self._log, self._examiner.examine)
        ):
            self._features.add(fault.signature)
        return fault.signature in self._features

    def _confirm(self, report: Report) -> None:
        changes = annotated(self._session, Changes(report.world, report.changes()))
        timed_out = report.outcome.kind == layout.OUTCOME_TIMEOUT
        try:
            if timed_out and self._hangs_saved:
                brief = self._examiner.examine(changes, self._hang_ms // _BRIEF_DIVISOR)
                if not isinstance(brief, Fault) or not self._keeper.wants(brief, changes):
                    return
            fault = self._examiner.examine(changes)
            if isinstance(fault, Fault) and fault.signature not in self._features:
                fault, changes = self._without_needless(fault, changes)
            is_false = isinstance(fault, Fault) and self._is_emulation_error(fault, changes)
            if isinstance(fault, Fault) and self._is_feature(fault, changes):
                return
        except ReplayError:
            self.unconfirmed += 1
            return
        if isinstance(fault, Fault) and (timed_out or not fault.is_timeout) and not is_false:
            self._keep(fault, changes)
        elif self._suspects and not isinstance(fault, Fault):
            # It may have come of what the campaign fills fresh memory with.
            self.suspect(changes, is_likely=not timed_out)
        elif not timed_out:
            self.unconfirmed += 1
