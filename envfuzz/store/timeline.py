"""timeline.csv: how the campaigns of one folder have got on, end to end."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from envfuzz.store.out import Out

_HEADER = "seconds,execs,edges,queue,findings\n"
_ROW = re.compile(r"^(\d+\.\d+),(\d+),(\d+),(\d+),(\d+)\b.*\n", re.MULTILINE)
# Rows thin out as a campaign ages, so a week's is a few thousand.
_GROWTH = 1.005


class Moment(NamedTuple):
    seconds: float
    execs: int
    edges: int
    queue: int
    findings: int


def read_timeline(path: Path) -> list[Moment]:
    """A row that a kill has cut short is left out."""
    text = path.read_text(errors="replace") if path.exists() else ""
    return [Moment(float(first), *map(int, rest)) for first, *rest in _ROW.findall(text)]


class Timeline:
    def __init__(self, out: Out) -> None:
        self._path = out.timeline
        found = self._path.read_bytes() if self._path.exists() else b""
        # A full disk may have cut the last row short.
        if (whole := found[: found.rfind(b"\n") + 1]) != found:
            os.truncate(self._path, len(whole))
        self._seconds, self._execs = [(0.0, 0), *read_timeline(self._path)][-1][:2]
        self._start = "" if whole else _HEADER
        self._due = 0.0

    def add(self, stats: dict[str, Any], is_last: bool = False) -> None:
        # Until a run has been made, the edges of earlier campaigns are still being counted.
        if not stats["execs"] or (stats["seconds"] < self._due and not is_last):
            return
        self._due = stats["seconds"] * _GROWTH
        row = [f"{self._seconds + stats['seconds']:.1f}", self._execs + stats["execs"]]
        findings = sum(stats[name] for name in ("crashes", "aborts", "hangs", "slow"))
        row += [stats["edges"], stats["queue"], findings]
        with self._path.open("a") as file:
            file.write(self._start + ",".join(map(str, row)) + "\n")
        self._start = ""
