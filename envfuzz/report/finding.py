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
