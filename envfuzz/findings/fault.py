"""What went wrong in one run."""

import signal
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz.debug.inspection import Progress
from envfuzz.debug.unwinding import Frame
from envfuzz.engine.runtime import signal_name
from envfuzz.findings.buckets import Signature, own_places
from envfuzz.findings.deadlocks import Waiter
from envfuzz.report.finding import Access

ABORTED = int(signal.SIGABRT)
"""The signal of an error that a detector has found."""
CANARY = "envfz"
"""As in runtime/model/detect/canary.h."""


class Canary(NamedTuple):
    path: str
    exists: bool
    """Otherwise the program makes it."""


@dataclass(frozen=True)
class Fault:
    kind: str
    signature: Signature
    frames: list[Frame]
    access: Access | None = None
    signal: int = 0
    """That the process died of. 0 for a hang."""
    message: str | None = None
    sites: dict[str, list[Frame]] = field(default_factory=dict)
    """Where a block was "allocated" and "freed"."""
    output: bytes = b""
    is_cut: bool = False
    """The stack is overwritten beyond the last frame."""
    is_checked: bool = False
    """It shows only with checks on loads and stores."""
    progress: Progress | None = None
    waiters: list[Waiter] = field(default_factory=list)
    """Every thread, in a deadlock."""
    canaries: list[Canary] = field(default_factory=list)
    """An injection or a traversal reaches one of these."""
    marker: str | None = None
    """The text by which the program has reported it, if it did not crash then."""

    @property
    def is_timeout(self) -> bool:
        return not self.signal and not self.waiters

    @property
    def folder(self) -> str:
        return "hang" if not self.signal else "abort" if self.signal == signal.SIGABRT else "crash"

    @property
    def label(self) -> str:
        return signal_name(self.signal) if self.folder == "crash" else self.folder.upper()

    @property
    def functions(self) -> list[str]:
        """The names of the innermost own function and of those inlined there. A hang has none."""
        own = own_places([frame.place for frame in self.frames])[: bool(self.signal)]
        return [
            s.function
            for place in own
            for s in place.module.sources.at(place.address)
            if s.function
        ]

    @property
    def summary(self) -> str:
        """What stays the same from one build to the next."""
        is_vague = self.signature.sort == "stack-overflow" or self.is_cut
        return " in ".join([self.label, *self.functions[: not is_vague]])
