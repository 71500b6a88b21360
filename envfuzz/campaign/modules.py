"""Which modules a campaign gives counters."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from envfuzz.engine import layout
from envfuzz.engine.binaries import is_c_library, read_elf
from envfuzz.store.manifest import Binary
from envfuzz.world.encode import TREE_POINT, SnapshotPoints
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.selection import choose_covered

_ADDED_CODE_LIMIT = 1 << 20


def choose_modules(
    recording: Recording,
    processes: Sequence[Process],
    points: Mapping[Process, SnapshotPoints],
    globs: Sequence[str],
) -> list[str]:
    """The programs that read the main input come first."""
    changed_at: dict[Process, float] = {}
    for process, own in points.items():
        if events := [event for event in own if own[event].is_main and event != TREE_POINT]:
            changed_at[process] = min(events)
    first = {process.program for process in changed_at}
    for process in (each for each, own in points.items() if TREE_POINT in own):
        changed_at |= dict.fromkeys(process.tree_start.reached if process.tree_start else (), 0)
    # A changed run goes on through the children that it starts. A parent comes before those.
    for process in processes:
        if process.parent and changed_at.get(process.parent, math.inf) <= process.forked_at:
            changed_at[process] = 0
    programs = {process.program for process in points}
    programs.update(p for process, at in changed_at.items() for p in _programs_from(process, at))
    return sorted(choose_covered(recording, programs, globs), key=lambda path: path not in first)


def _programs_from(process: Process, event: float) -> Iterator[str]:
    yield process.program
    for (_, start), (end, _) in itertools.pairwise(process.starts):
        if event < end:
            yield start.string(layout.START_PROGRAM)


def added_programs(recording: Recording) -> dict[str, Binary]:
    """Those that the recording never started, unless rewriting them would hold the campaign up."""
    return {
        binary.path: binary
        for binary in recording.manifest.binaries
        if binary.path in recording.survey.programs
        and not is_c_library(binary.path)
        and read_elf(binary.location).code_size < _ADDED_CODE_LIMIT
    }
