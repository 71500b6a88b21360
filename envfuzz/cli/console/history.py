"""What the screen remembers: the course of this campaign, after those before it."""

import contextlib
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from envfuzz.store.timeline import read_timeline

# The speed is that of this many updates, which come about once a second.
_SPEED_WINDOW = 5


class Steps:
    """A count over time, kept as the moments at which it changed."""

    def __init__(self) -> None:
        self.changes: list[tuple[float, int]] = []

    def note(self, seconds: float, value: int) -> None:
        if not self.changes or self.changes[-1][1] != value:
            self.changes.append((seconds, value))

    def age(self, now: float) -> float | None:
        """Of the last change; None while the count is zero."""
        seconds, value = self.changes[-1] if self.changes else (0, 0)
        return now - seconds if value else None


class History:
    """Its clock counts the time spent fuzzing the folder, so it stands still between campaigns."""

    def __init__(self, timeline: Path) -> None:
        self.edges, self.findings = Steps(), Steps()
        self.now = 0.0
        with contextlib.suppress(OSError):
            for moment in read_timeline(timeline):
                self._note(moment.seconds, moment.edges, moment.findings)
        self._start = self.now
        self._recent = deque([(0.0, 0)], _SPEED_WINDOW + 1)

    def add(self, stats: Mapping[str, Any]) -> None:
        self._recent.append((stats["seconds"], stats["execs"]))
        # Until a run has been made, the edges of earlier campaigns are still being counted.
        if stats["execs"]:
            findings = sum(stats[name] for name in ("crashes", "aborts", "hangs", "slow"))
            self._note(self._start + stats["seconds"], stats["edges"], findings)

    def _note(self, seconds: float, edges: int, findings: int) -> None:
        self.now = seconds
        self.edges.note(seconds, edges)
        self.findings.note(seconds, findings)

    @property
    def speed(self) -> float:
        (then, before), (now, runs) = self._recent[0], self._recent[-1]
        return (runs - before) / (now - then) if now > then else 0
