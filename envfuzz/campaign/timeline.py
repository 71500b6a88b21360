"""timeline.csv: how the campaigns of one folder have got on, end to end."""

import os
import re
from typing import Any

from envfuzz.out import Out

_HEADER = "seconds,execs,edges,queue,findings\n"
# Rows thin out as a campaign ages, so a week's is a few thousand.
_GROWTH = 1.005


class Timeline:
    def __init__(self, out: Out) -> None:
        self._path = out.timeline
        found = self._path.read_bytes() if self._path.exists() else b""
        # A full disk may have cut the last row short.
        if (whole := found[: found.rfind(b"\n") + 1]) != found:
            os.truncate(self._path, len(whole))
        text = whole.decode(errors="replace")
        rows = re.findall(r"^(\d+\.\d+),(\d+),.*\n", text, re.MULTILINE)
        self._seconds, self._execs = (float(rows[-1][0]), int(rows[-1][1])) if rows else (0.0, 0)
        self._start = "" if text else _HEADER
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
