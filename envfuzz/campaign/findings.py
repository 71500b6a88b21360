"""Confirming and saving what the runtime reports."""

import hashlib
import queue
import signal
import threading

from envfuzz import layout
from envfuzz.errors import ReplayError
from envfuzz.inputs import Changes, Inputs
from envfuzz.messages import log
from envfuzz.out import FINDING_KINDS, Out, write_whole
from envfuzz.replayer import Replayer
from envfuzz.runtime import Outcome, Report, signal_name

FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP}
FAULTS |= {signal.SIGSYS, signal.SIGABRT}
# A hang has to outlast the longer of these, without coverage, to count.
_HANG_MILLISECONDS = 1000
_HANG_FACTOR = 4
# Confirming a hang takes a second, so no more than this many wait for it.
_WAITING_HANGS = 4


def is_fault(outcome: Outcome) -> bool:
    return outcome.kind == layout.OUTCOME_SIGNAL and outcome.code in FAULTS


class Findings:
    """A finding is saved only once a fresh process, with no coverage, has repeated it."""

    def __init__(self, out: Out, inputs: Inputs, replayer: Replayer, timeout: int) -> None:
        self._out, self._inputs, self._replayer = out, inputs, replayer
        self._timeout = max(_HANG_MILLISECONDS, _HANG_FACTOR * timeout)
        self.counts = {kind: len(out.findings(kind)) for kind in FINDING_KINDS}
        self._known = {
            p.name.rsplit("_", 1)[0] for kind in FINDING_KINDS for p in out.findings(kind)
        }
        self.unconfirmed = 0
        self.crashed = threading.Event()
        """Set by a confirmed crash or abort, new or not."""
        self._waiting: queue.PriorityQueue[tuple[int, int, Report | None]] = queue.PriorityQueue()
        self._serial = 0
        self._hang_slots = threading.Semaphore(_WAITING_HANGS)

    def submit(self, report: Report) -> None:
        is_hang = report.outcome.kind == layout.OUTCOME_TIMEOUT
        if not is_hang or self._hang_slots.acquire(blocking=False):
            self._serial += 1
            self._waiting.put((2 * is_hang, self._serial, report))

    def close(self) -> None:
        """Faults that are waiting are still confirmed; hangs are not."""
        self._waiting.put((1, 0, None))

    def confirm_until_closed(self) -> None:
        while report := self._waiting.get()[2]:
            self._confirm(report)
            if report.outcome.kind == layout.OUTCOME_TIMEOUT:
                self._hang_slots.release()

    def _confirm(self, report: Report) -> None:
        changes = self._inputs.from_runtime(report.world, report.changes())
        try:
            outcome = self._replayer.replay(
                changes, emulation=layout.EMULATION_SILENT, timeout_ms=self._timeout
            )
        except ReplayError:
            self.unconfirmed += 1
            return
        program = self._inputs.processes[report.world].program
        if is_fault(outcome):
            kind = "abort" if outcome.code == signal.SIGABRT else "crash"
            label = "ABORT" if kind == "abort" else signal_name(outcome.code)
            self._save(kind, label, (program, outcome.place, outcome.caller), changes)
            self.crashed.set()
        elif outcome.kind == report.outcome.kind == layout.OUTCOME_TIMEOUT:
            self._save("hang", "HANG", (program, report.edges), changes)
        elif report.outcome.kind != layout.OUTCOME_TIMEOUT:
            self.unconfirmed += 1

    def _save(self, kind: str, label: str, signature: object, changes: Changes) -> None:
        stem = f"{label}_{hashlib.sha256(ascii(signature).encode()).hexdigest()[:8]}"
        if stem in self._known:
            return
        path = self._out.path / kind / f"{stem}_m{self._inputs.first_message(changes)}.patch"
        write_whole(path, self._inputs.to_patch(changes).encode())
        self._known.add(stem)
        self.counts[kind] += 1
        log.info(f"found {path}")
