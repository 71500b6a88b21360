"""Triage: one entry for each distinct fault, with all that a bug report needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from envfuzz.errors import BadFileError, ReplayError
from envfuzz.inputs import Changes
from envfuzz.messages import log
from envfuzz.runtime import signal_name
from envfuzz.triage.buckets import Signature, own_places, without_checker
from envfuzz.triage.diffs import InputDiff, diff_of
from envfuzz.triage.elf.sources import Source
from envfuzz.triage.faults import Access, Fault
from envfuzz.triage.unwinding import Frame
from envfuzz.triage.workbench import Workbench, workbench
from envfuzz.verdicts import NOT_VERIFIED, stored_verdict

VERSION = 1
NOT_REPRODUCED, SLOW = "not-reproduced", "slow"

_FRAMES_SHOWN = 64
_RECURSIONS_SHOWN = 3
_OUTPUT_LINES = 12


@dataclass(frozen=True)
class Call:
    depth: int
    """Of its frame. Inlined functions share that of the function which holds them."""
    address: int
    module: str | None
    offset: int | None
    """As linked, and inside the instruction: what addr2line takes."""
    function: str | None
    file: str | None
    line: int | None
    inlined: bool
    library: bool
    """Part of the C library or of a checker, and not looked at in bucketing."""
    guessed: bool

    @property
    def where(self) -> str:
        if self.file and self.line:
            return f"{self.file}:{self.line}"
        return f"{Path(self.module).name}+{self.offset:#x}" if self.module else hex(self.address)


@dataclass(frozen=True)
class Finding:
    patch: Path
    kind: str
    program: str
    inputs: list[InputDiff]
    id: str | None = None
    signal: str | None = None
    access: Access | None = None
    message: str | None = None
    backtrace: list[Call] = field(default_factory=list)
    stack_is_overwritten: bool = False
    allocated: list[Call] = field(default_factory=list)
    freed: list[Call] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    duplicates: list[Path] = field(default_factory=list)
    native: str = NOT_VERIFIED.native
    """The verdict of `verify`: "confirmed", "not-reproduced" or "untried"."""
    native_reason: str = NOT_VERIFIED.reason

    @property
    def culprit(self) -> Call | None:
        """The innermost call in the program's own code, or that code's allocation of the block."""
        calls = self.allocated if "found later" in (self.message or "") else self.backtrace
        # A fortified memcpy is an inline function of the C library's headers.
        own = (c for c in calls if not c.library and not (c.inlined and _is_system(c.file)))
        return next(own, calls[0] if calls else None)

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = asdict(self) | {"patch": str(self.patch)}
        fields["duplicates"] = list(map(str, self.duplicates))
        fields["access"] = self.access._asdict() if self.access else None
        fields["culprit"] = asdict(self.culprit) if self.culprit else None
        for hunk in (hunk for each in fields["inputs"] for hunk in each["hunks"]):
            hunk["old"], hunk["new"] = map("".join, zip(*hunk.pop("pieces"), strict=True))
        return fields


def _is_system(file: str | None) -> bool:
    return bool(file and file.startswith(("/usr/include/", "/usr/lib/gcc/", "/rustc/")))


def triage(patches: Sequence[Path] = (), out: Path = Path("out")) -> list[Finding]:
    """Replays the patches, by default all findings in `out`."""
    with workbench(out) as bench:
        return Describer(bench).describe_all(patches)


class Describer:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    def describe_all(self, patches: Sequence[Path] = ()) -> list[Finding]:
        """Confirmed ones come first. A bad patch is an error only if it was asked for by name."""
        findings: list[Finding] = []
        buckets: list[tuple[list[Signature], Finding]] = []
        out = self._bench.out
        for path in sorted(
            patches or out.all_findings(), key=lambda p: stored_verdict(out, p).rank
        ):
            try:
                changes = self._bench.inputs.load(path)
            except BadFileError as error:
                if patches:
                    raise
                log.warning(f"{error}; it is left out")
                continue
            try:
                fault = self._bench.examiner.examine(changes)
            except ReplayError as error:
                findings.append(self._finding(path, changes, NOT_REPRODUCED, message=str(error)))
                continue
            if not isinstance(fault, Fault):
                message = f"the program {fault.describe(self._bench.tables)}"
                findings.append(self._finding(path, changes, NOT_REPRODUCED, message=message))
            elif same := next((each for each in buckets if fault.signature.joins(each[0])), None):
                same[0].append(fault.signature)
                same[1].duplicates.append(path)
            else:
                findings.append(self.describe(path, changes, fault))
                buckets.append(([fault.signature], findings[-1]))
        return findings

    def _finding(self, path: Path, changes: Changes, kind: str, **details: Any) -> Finding:
        bench = self._bench
        diffs = [
            diff_of(bench.inputs[number], bench.recorded(number), data)
            for number, data in sorted(changes.data.items())
        ]
        verdict, program = (
            stored_verdict(bench.out, path),
            bench.inputs.processes[changes.world].program,
        )
        details |= {"native": verdict.native, "native_reason": verdict.reason}
        return Finding(path, SLOW if verdict.is_slow else kind, program, diffs, **details)

    def describe(self, path: Path, changes: Changes, fault: Fault) -> Finding:
        return self._finding(
            path,
            changes,
            fault.kind,
            id=fault.signature.id,
            signal=signal_name(fault.signal) if fault.signal else None,
            access=fault.access,
            message=fault.message,
            backtrace=self._calls(without_checker(fault.frames)),
            stack_is_overwritten=fault.is_cut,
            allocated=self._calls(fault.sites.get("allocated", [])),
            freed=self._calls(fault.sites.get("freed", [])),
            stderr=fault.output.decode(errors="backslashreplace").splitlines()[-_OUTPUT_LINES:],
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
