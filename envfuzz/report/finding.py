"""A finding as `triage` describes it, with all that a bug report needs."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from envfuzz.report.diffs import InputDiff
from envfuzz.store.verdicts import NOT_VERIFIED

VERSION = 1
NOT_REPRODUCED, SLOW = "not-reproduced", "slow"


class Access(NamedTuple):
    type: str
    """ "read", "write" or "execute"."""
    address: int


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

    @property
    def is_systems_inline(self) -> bool:
        """As a fortified memcpy, which is an inline function of the C library's headers."""
        return self.inlined and _is_system(self.file)


@dataclass(frozen=True)
class Thread:
    number: int
    """From 1, in the order of creation."""
    waits_for: int | None
    """The thread that holds the lock that it wants."""
    backtrace: list[Call]

    @property
    def titled_backtrace(self) -> tuple[str, list[Call]]:
        holder = "itself" if self.waits_for == self.number else f"thread {self.waits_for}"
        wait = f", waiting for a lock held by {holder}" * bool(self.waits_for)
        return f"thread {self.number}{wait}", self.backtrace


@dataclass(frozen=True)
class ThreadSwitch:
    """A line of the schedule."""

    thread: int
    hit: int
    at: Call | None
    syscall: str | None
    signal: str | None
    is_split: bool
    to: int | None
    delay_microseconds: int

    @property
    def text(self) -> str:
        place = f"its call of {self.syscall}" if self.syscall else "code of another build"
        if self.at:
            place = f"{self.at.function} at " * bool(self.at.function) + self.at.where
        place = f"in {place}" if self.at and self.at.function else f"at {place}"
        place += f" (hit {self.hit})" * (self.hit > 1)
        if self.signal:
            return f"{self.signal} comes when thread {self.thread} is {place}"
        text = f"thread {self.thread} is preempted {place}"
        text += ", between its load and its store" * self.is_split
        text += f", for up to {self.delay_microseconds / 1000:g} ms" * bool(self.delay_microseconds)
        return text + f", and thread {self.to} runs" * bool(self.to)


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
    threads: list[Thread] = field(default_factory=list)
    """Of a deadlock: all, with those that are part of it first."""
    switches: list[ThreadSwitch] = field(default_factory=list)

    @property
    def culprit(self) -> Call | None:
        """The innermost call in the program's own code, or that code's allocation of the block."""
        calls = self.allocated if "found later" in (self.message or "") else self.backtrace
        own = (c for c in calls if not c.library and not c.is_systems_inline)
        own = (c for c in own if not (self.threads and _is_system(c.file)))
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
