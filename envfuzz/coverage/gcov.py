"""gcov's data for the queue of a program that was built with --coverage.

Each entry is replayed. The program's own code writes its counts into the model's files, the
runtime reports those, and they are added up here.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.coverage.gcda import Profile
from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.errors import EnvfuzzError, ReplayError
from envfuzz.messages import log
from envfuzz.record.rebuilt import open_current
from envfuzz.store.manifest import Binary
from envfuzz.store.out import Out, write_whole
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.replayer import Replayer
from rewriter.elf.symbols import Symbols

_SUFFIX = ".gcda"
# gcc's and clang's. Each writes its module's counts, and does nothing when called again.
_DUMPERS = ("__gcov_exit", "llvm_writeout_and_clear")
_TIMEOUT_MILLISECONDS = 10_000


@dataclass(frozen=True)
class GcovResult:
    files: Sequence[Path]
    """The .gcda files. Each has a copy of its .gcno beside it."""
    runs: int
    """Those that gave counts."""


def gcov(
    caller: Caller, out: Path = Path("out"), to: Path | None = None, patches: Sequence[Path] = ()
) -> GcovResult:
    """Adds up the unchanged run and the queue, or else the patches, in `to` (default out/gcov)."""
    folder, (recording, inputs) = Out(out), open_current(caller, out)
    binaries = recording.manifest.binaries
    every = [inputs.load(path) for path in patches or folder.queue()]
    with Replayer(recording, inputs) as replayer:
        collector = _Collector(replayer, _find_dumpers(binaries))
        for patch in () if patches else _unchanged_runs(inputs):
            collector.run(None, {"has_patch": True, "patch": patch})
        silent = sum(not collector.run(changes, {}) for changes in every)
    if not collector.profiles:
        raise EnvfuzzError(
            "no run wrote gcov's data: each crashed or hung, or the program is stripped and "
            "does not exit"
        )
    if silent:
        log.warning(
            f"{silent} of {len(every)} patches gave no counts: they crash or hang, "
            "or their process is stripped or was not built with --coverage"
        )
    for (path, problem), count in collector.problems.items():
        log.warning(f"{path} is left out of {count} of the runs: {problem}")
    return GcovResult(_write(collector.profiles, to or out / "gcov"), collector.runs)


def _find_dumpers(binaries: Sequence[Binary]) -> list[bytes]:
    """Each a struct dumper."""
    counting = {index: each for index, each in enumerate(binaries) if _counts(each.location)}
    if not counting:
        raise EnvfuzzError(
            "nothing in the recording was built with --coverage: "
            "build the program with it, and record again"
        )
    return [
        layout.Dumper.pack(binary=index, offset=offset)
        for index, binary in counting.items()
        for offset in _dumper_offsets(binary.location)
    ]


def _counts(path: Path) -> bool:
    content = read_elf(path).data
    return all(content.find(mark) >= 0 for mark in (f"{_SUFFIX}\0".encode(), b"GCOV_PREFIX"))


def _dumper_offsets(path: Path) -> Iterator[int]:
    image = read_elf(path)
    if not (symbols := Symbols(image, is_dynamic=False)):
        log.warning(f"{path} is stripped, so it is counted only in runs that call exit")
    for address in symbols.addresses_of(*_DUMPERS):
        loads = (load for load in image.code if 0 <= address - load.address < load.file_size)
        yield from (address - load.address + load.offset for load in loads)


def _unchanged_runs(inputs: Inputs) -> Iterator[bytes]:
    """For each process, an empty struct patch that hands it to the model as late as will do:
    where it began to write its counts, or else at its last input."""
    last_inputs: dict[int, int] = {}
    for each in inputs:
        last_inputs[each.world] = max(last_inputs.get(each.world, 0), each.message.snapshot_point)
    for world, process in enumerate(inputs.processes):
        files = {i for i, node in enumerate(process.nodes) if node.name.endswith(_SUFFIX)}
        events = enumerate(process.event_nodes)
        opens = (index for index, node in events if node in files and index > process.loaded_at)
        if (snapshot_point := next(opens, last_inputs.get(world))) is not None:
            yield layout.Patch.pack(world=world, snapshot_point=snapshot_point)


class _Collector:
    def __init__(self, replayer: Replayer, dumpers: Sequence[bytes]) -> None:
        self._replayer, self._dumpers = replayer, dumpers
        self.profiles: dict[Path, Profile] = {}
        self.problems: Counter[tuple[Path, str]] = Counter()
        self.runs = 0

    def run(self, changes: Changes | None, more_fields: layout.PlanFields) -> bool:
        """Whether it gave counts."""
        plan = self._replayer.plan
        profiling = layout.Profiling.pack(
            dumpers=plan.add_all(self._dumpers), dumper_count=len(self._dumpers)
        )
        fields = self._replayer.replay_fields(
            changes,
            profiling=plan.add(profiling),
            checks=0,
            emulation=layout.EMULATION_SILENT,
            timeout_ms=_TIMEOUT_MILLISECONDS,
        )
        added = 0
        with self._replayer.launch({**fields, **more_fields}) as (_, reports):
            for report in reports:
                if report.kind == layout.REPORT_FAILURE:
                    raise ReplayError(report.text)
                if report.kind == layout.REPORT_PROFILE:
                    path, _nul, data = report.body.partition(b"\0")
                    added += self._add(Path(os.fsdecode(path)), data)
        self.runs += bool(added)
        return bool(added)

    def _add(self, path: Path, data: bytes) -> bool:
        try:
            profile = Profile(data)
            if self.profiles.setdefault(path, profile) is not profile:
                self.profiles[path].add(profile)
        except ValueError as error:
            self.problems[path, str(error)] += 1
            return False
        return True


def _write(profiles: Mapping[Path, Profile], to: Path) -> list[Path]:
    """The model's paths are absolute and free of `..`, so none leads out of the folder."""
    root = os.path.commonpath([path.parent for path in profiles])
    files = []
    for path, profile in sorted(profiles.items()):
        files.append(to / path.relative_to(root))
        write_whole(files[-1], profile.encode())
        notes = path.with_suffix(".gcno")
        if notes.is_file():
            write_whole(files[-1].with_suffix(".gcno"), notes.read_bytes())
        else:
            log.warning(f"{notes} is missing: gcov needs the compiler's copy beside {files[-1]}")
    return files
