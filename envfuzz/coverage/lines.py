"""What the queue covers of the source, from a plain binary and its debug information."""

import bisect
import heapq
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from envfuzz.caller import Caller
from envfuzz.coverage.marks import Stretch, run_marked
from envfuzz.engine.binaries import read_elf
from envfuzz.record.rebuilt import open_current
from envfuzz.store.out import Out
from envfuzz.world.inputs import Inputs
from envfuzz.world.recording import Recording
from envfuzz.world.selection import choose_covered
from rewriter import Flow
from rewriter.elf.sources import Sources
from rewriter.elf.symbols import Symbols

_BRANCHES_KEPT = 50


class Function(NamedTuple):
    name: str
    module: str
    size: int
    file: str | None
    line: int | None
    is_reached: bool


class StuckBranch(NamedTuple):
    """A branch that runs, but only ever goes one way."""

    module: str
    address: int
    function: str | None
    file: str | None
    line: int | None
    size: int
    """Of the code behind it that never runs, in bytes."""


@dataclass
class Coverage:
    entries: int = 0
    """How many of the queue's entries it is of."""
    lines: dict[str, dict[int, bool]] = field(default_factory=dict)
    """By file, whether each line that has code has run."""
    blocks: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By module, how many blocks have run and how many there are."""
    functions: list[Function] = field(default_factory=list)
    stuck: list[StuckBranch] = field(default_factory=list)
    """Those with the most code behind them come first."""

    def lcov(self) -> bytes:
        """A tracefile. Each count is 1 or 0."""
        functions, rows = defaultdict(list), []
        for each in self.functions:
            functions[each.file].append(each)
        for file, lines in sorted(self.lines.items()):
            own = list(
                {
                    f.name: f for f in sorted(functions[file], key=lambda f: f.is_reached) if f.line
                }.values()
            )
            rows += ["TN:", f"SF:{file}", *(f"FN:{f.line},{f.name}" for f in own)]
            rows += [f"FNDA:{f.is_reached:d},{f.name}" for f in own]
            rows += [f"FNF:{len(own)}", f"FNH:{sum(f.is_reached for f in own)}"]
            rows += [f"DA:{line},{has_run:d}" for line, has_run in sorted(lines.items())]
            rows += [f"LF:{len(lines)}", f"LH:{sum(lines.values())}", "end_of_record"]
        return b"".join(os.fsencode(row.replace("\n", "?")) + b"\n" for row in rows)


def coverage(caller: Caller, out: Path = Path("out"), cover: Sequence[str] = ()) -> Coverage:
    """Of the recorded run and the queue. `cover` picks the modules; by default they are the
    programs, and those of a campaign's libraries that have debug information."""
    with Out(out).reading():
        recording, inputs = open_current(caller, out)
        return measure(recording, inputs, Out(out), open_sources(recording, inputs, cover))


def open_sources(
    recording: Recording, inputs: Inputs, cover: Sequence[str] = ()
) -> dict[str, Sources]:
    programs = {process.program for process in inputs.processes}
    chosen, found = set(choose_covered(recording, programs, cover)), {}
    for binary in filter(lambda each: each.path in chosen, recording.manifest.binaries):
        image = read_elf(binary.location)
        symbols = Symbols(image, is_dynamic=False), Symbols(image, is_dynamic=True)
        sources = Sources(image, recording.caller.debug_folders, *symbols)
        if cover or sources.has_lines or binary.path in programs:
            found[binary.path] = sources
    return found


def measure(
    recording: Recording,
    inputs: Inputs,
    out: Out,
    modules: dict[str, Sources],
    seconds: float | None = None,
) -> Coverage:
    # The last in the order of their names are a fair sample, since the names are hashes.
    queue = inputs.load_all(sorted(out.queue(), key=lambda path: path.name))
    stretches, done = run_marked(recording, inputs, modules, queue, seconds)
    result, stuck = Coverage(done), []
    for path, own in stretches.items():
        sources, code = modules[path], _Code(own)
        result.blocks[path] = sum(each.has_run for each in own), len(own)
        for start, end, file, line in sources.all_lines():
            if (has_run := code.has_run(start, end)) is not None:
                lines = result.lines.setdefault(file, {})
                lines[line] = lines.get(line, False) or has_run
        for name, extent in sources.all_functions():
            if (has_run := code.has_run(extent.start, extent.stop)) is not None:
                result.functions.append(
                    Function(name, path, len(extent), *sources.line_at(extent.start), has_run)
                )
        stuck += [(size, path, address) for size, address in code.stuck_branches()]
    for size, path, address in heapq.nlargest(_BRANCHES_KEPT, stuck):
        result.stuck.append(StuckBranch(path, address, *modules[path].at(address)[0], size))
    return result


class _Code:
    def __init__(self, stretches: list[Stretch]) -> None:
        self._by_start = {each.start: each for each in stretches}
        self._starts, self._ends = (
            [each.start for each in stretches],
            [each.end for each in stretches],
        )
        self._run_before = [0, *itertools.accumulate(each.has_run for each in stretches)]

    def has_run(self, start: int, end: int) -> bool | None:
        """Whether any of it has. None if it holds no code that was found, such as only padding."""
        first, last = bisect.bisect_right(self._ends, start), bisect.bisect_left(self._starts, end)
        return self._run_before[last] > self._run_before[first] if first < last else None

    def stuck_branches(self) -> Iterator[tuple[int, int]]:
        """The size of the code behind each, counted for one branch only, and an address in it."""
        counted: set[int] = set()
        for branch in self._by_start.values():
            if not branch.has_run or branch.flow != Flow.BRANCH.value:
                continue
            size, pending = 0, [branch.target, branch.end]
            while pending:
                each = self._by_start.get(pending.pop())
                if each and not each.has_run and each.start not in counted:
                    counted.add(each.start)
                    size += each.end - each.start
                    pending += [each.target, *[each.end] * (each.flow <= Flow.BRANCH.value)]
            if size:
                yield size, branch.end - 1
