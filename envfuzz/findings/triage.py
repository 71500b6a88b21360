"""Triage: replaying patches, and describing each distinct fault once."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from envfuzz.caller import Caller
from envfuzz.debug.instructions import unlocked_update
from envfuzz.debug.unwinding import Frame
from envfuzz.engine.runtime import signal_name
from envfuzz.errors import BadFileError, ReplayError
from envfuzz.findings.buckets import Signature, own_places, without_checker
from envfuzz.findings.examining import timeout_for
from envfuzz.findings.fault import Fault
from envfuzz.findings.schedules import place_of, switches_of
from envfuzz.findings.session import Session, open_session
from envfuzz.messages import log
from envfuzz.report.diffs import diff_of
from envfuzz.report.finding import NOT_REPRODUCED, SLOW, Call, Finding, Thread, ThreadSwitch
from envfuzz.store.schedule import Switch
from envfuzz.store.verdicts import stored_verdict
from envfuzz.world.inputs import Changes
from rewriter.elf.sources import Source

_FRAMES_SHOWN = 64
_RECURSIONS_SHOWN = 3
_OUTPUT_LINES = 12


def triage(caller: Caller, patches: Sequence[Path] = (), out: Path = Path("out")) -> list[Finding]:
    """Replays the patches, by default all findings in `out`."""
    with open_session(caller, out) as session:
        return Describer(session).describe_all(patches)


class Describer:
    def __init__(self, session: Session) -> None:
        self._session = session

    def describe_all(self, patches: Sequence[Path] = ()) -> list[Finding]:
        """Confirmed ones come first. A bad patch is an error only if it was asked for by name."""
        findings: list[Finding] = []
        buckets: list[tuple[list[Signature], Finding]] = []
        out = self._session.out
        for path in sorted(
            patches or out.all_findings(), key=lambda p: stored_verdict(out, p).rank
        ):
            try:
                changes = self._session.inputs.load(path)
            except BadFileError as error:
                if patches:
                    raise
                log.warning(f"{error}; it is left out")
                continue
            try:
                fault = self._session.examiner.examine(changes, timeout_for(path))
            except ReplayError as error:
                findings.append(self._finding(path, changes, NOT_REPRODUCED, message=str(error)))
                continue
            if not isinstance(fault, Fault):
                message = f"the program {fault.describe(self._session.recording.tables)}"
                findings.append(self._finding(path, changes, NOT_REPRODUCED, message=message))
            elif same := next((each for each in buckets if fault.signature.joins(each[0])), None):
                same[0].append(fault.signature)
                same[1].duplicates.append(path)
            else:
                findings.append(self.describe(path, changes, fault))
                buckets.append(([fault.signature], findings[-1]))
        return findings

    def _finding(
        self, path: Path, changes: Changes, kind: str, fault: Fault | None = None, **details: Any
    ) -> Finding:
        session = self._session
        diffs = [
            diff_of(session.inputs[number], session.recorded(number), data)
            for number, data in sorted(changes.data.items())
        ]
        verdict, program = stored_verdict(session.out, path), session.program_of(changes, fault)
        details |= {"native": verdict.native, "native_reason": verdict.reason}
        details["switches"] = list(map(self._switch, switches_of(session, changes)))
        return Finding(path, SLOW if verdict.is_slow else kind, program, diffs, **details)

    def describe(self, path: Path, changes: Changes, fault: Fault) -> Finding:
        return self._finding(
            path,
            changes,
            fault.kind,
            fault,
            id=fault.signature.id,
            signal=signal_name(fault.signal) if fault.signal else None,
            access=fault.access,
            message=fault.message,
            backtrace=self._calls(without_checker(fault.frames)),
            stack_is_overwritten=fault.is_cut,
            allocated=self._calls(fault.sites.get("allocated", [])),
            freed=self._calls(fault.sites.get("freed", [])),
            threads=[
                Thread(each.number, each.holder or None, self._calls(each.frames))
                for each in fault.waiters
            ],
            stderr=fault.output.decode(errors="backslashreplace").splitlines()[-_OUTPUT_LINES:],
        )

    def _switch(self, switch: Switch) -> ThreadSwitch:
        place = place_of(self._session, switch)
        calls = self._calls([Frame(switch.address, place, 0)]) if place else []
        return ThreadSwitch(
            switch.thread,
            switch.hit,
            next((call for call in calls if not call.is_systems_inline), None),
            switch.call or None,
            signal_name(switch.signal) if switch.signal else None,
            bool(switch.split and place and unlocked_update(place)),
            switch.to or None,
            switch.delay,
        )

    def _calls(self, frames: Sequence[Frame]) -> list[Call]:
        own, seen = set(own_places([frame.place for frame in frames])), Counter[int]()
        calls: list[Call] = []
        for depth, (pc, place, _, is_guess) in enumerate(frames):
            seen[pc] += 1
            if seen[pc] > _RECURSIONS_SHOWN or len(calls) >= _FRAMES_SHOWN:
                continue
            sources = place.module.sources.at(place.address) if place else [Source(None)]
            if calls and (sources[-1].function or "").startswith("__libc_start_"):
                break
            module, offset = (place.module.path, place.address) if place else (None, None)
            for count, source in enumerate(sources, 1):
                marks = count < len(sources), place not in own, is_guess
                calls.append(Call(depth, pc, module, offset, *source, *marks))
            if sources[-1].function == "main":
                break
        return calls
