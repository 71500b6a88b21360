"""What `fuzz` shows while it runs, and when it ends."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from envfuzz.messages import log
from envfuzz.out import FINDING_KINDS, Out

_STATUS_SECONDS = 5


def _line(stats: dict[str, Any]) -> str:
    runs = f"{stats['execs']:,} runs ({stats['execs_per_sec']:,.0f}/s)"
    counts = ", ".join(
        f"{stats[name]:,} {name}" for name in ("edges", "crashes", "aborts", "hangs")
    )
    return f"{stats['seconds']:.0f} s: {runs}, {counts}"


@contextlib.contextmanager
def display(out: Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function to call with each new stats.json."""
    next_status = _STATUS_SECONDS

    def show(stats: dict[str, Any]) -> None:
        nonlocal next_status
        if stats["seconds"] >= next_status:
            next_status += _STATUS_SECONDS
            log.info(_line(stats))

    yield show


def summarise(out: Path, stats: dict[str, Any]) -> None:
    log.info(_line(stats))
    if found := [path for kind in FINDING_KINDS for path in Out(out).findings(kind)]:
        where = [] if out == Path("out") else ["--out", str(out)]
        log.info(f"to see a finding: {shlex.join(['env-fuzz', 'replay', *where, str(found[0])])}")
