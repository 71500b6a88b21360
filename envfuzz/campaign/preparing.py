"""Getting a recording ready to be fuzzed, and fuzzing it."""

import contextlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.baseline import check_baseline, left_alone, obstacles
from envfuzz.campaign.confirming import Findings
from envfuzz.campaign.dictionary import (
    add_tokens,
    add_words,
    auto_dictionary,
    keyword_tables,
    options_of,
    read_dictionary,
)
from envfuzz.campaign.imports import add_imports, corpus_files
from envfuzz.campaign.instrumenting import Instrumenting
from envfuzz.campaign.mutator import CustomMutator
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.progress import Progress
from envfuzz.campaign.running import Campaign, FuzzResult, Launch
from envfuzz.campaign.weights import Weights
from envfuzz.engine import layout
from envfuzz.engine.binaries import is_c_library, read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import listed, log, printable
from envfuzz.record.rebuilt import open_current
from envfuzz.store.manifest import Binary
from envfuzz.store.out import Out
from envfuzz.store.patch import Patch
from envfuzz.store.stats import Stats
from envfuzz.world.checks import choose_checked
from envfuzz.world.encode import TREE_POINT, SnapshotPoints
from envfuzz.world.nodes import ARGUMENTS
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.replayer import Replayer
from envfuzz.world.selection import choose_covered, choose_processes

_SOURCES_NAMED = 5
_ADDED_CODE_LIMIT = 1 << 20


def fuzz(
    caller: Caller,
    out: Path = Path("out"),
    options: FuzzOptions | None = None,
    on_stats: Callable[[Stats], None] | None = None,
    on_entry: Callable[[Patch], None] | None = None,
) -> FuzzResult:
    """Fuzzes until a limit or KeyboardInterrupt.

    `on_stats` is called about once a second. `on_entry` is private.
    """
    options, folder = options or FuzzOptions(), Out(out)
    given_tokens = [token for path in options.dictionaries for token in read_dictionary(path)]
    corpus = corpus_files(options.corpus)
    assert folder.recording
    with folder.locked(), contextlib.ExitStack() as stack:
        settings, mutator = _settings(options), None
        if options.mutator:
            mutator = CustomMutator(caller, options.mutator, options.jobs, settings["seed"], stack)
            settings["mutator_fd"] = mutator.fd
        recording, inputs = open_current(caller, out)
        processes = choose_processes(inputs.processes, options.process, recording)
        weights = Weights(inputs, recording, options)
        problems = obstacles(processes)
        points = weights.weigh([process for process in processes if process not in problems])
        plain = stack.enter_context(Replayer(recording, inputs))
        problems |= check_baseline(plain, inputs, points)
        if problems or len(inputs.processes) > 1:
            points = weights.weigh(
                [each for each in processes if each not in problems], plain.trees
            )
        if any(process.is_rebuilt for process in points):
            queue = f"the old build's queue of {len(folder.queue()):,}"
            log.info(f"going on from {queue}, and keeping its findings")
        log.info(f"main input: {printable(listed(weights.main_sources, _SOURCES_NAMED))}")
        covered = [] if options.blackbox else _choose_modules(recording, processes, points, options)
        log.info(f"coverage: {', '.join(Path(path).name for path in covered) or 'none'}")
        checked = choose_checked(recording, inputs, covered)
        instrumenting = Instrumenting(recording, covered, checked, stack)
        is_asked = options.wait_for_coverage or options.cover
        if is_asked or options.is_repeatable or options.dry_run or corpus:
            instrumenting.wait()
        binaries = {binary.path: binary for binary in recording.manifest.binaries}
        programs = dict.fromkeys(
            process.program for process in points if ARGUMENTS in weights.main_sources
        )
        known = (
            options_of(read_elf(binaries[path].location) for path in programs) if programs else []
        )
        progress = stack.enter_context(
            contextlib.closing(Progress(inputs, recording, options.jobs))
        )

        @contextlib.contextmanager
        def prepared() -> Iterator[Launch]:
            """With the modules that are ready."""
            added = _added_programs(recording) if covered and not options.cover else {}
            modules = [*instrumenting.take(), *(path for path in added if path not in covered)]
            every = [*(binaries[path] for path in covered if path not in added), *added.values()]
            words = [word for binary in every for word in auto_dictionary(caller, binary)]
            tables = [table for binary in every for table in keyword_tables(caller, binary)]
            with Replayer(recording, inputs, modules, points) as engine:
                if modules and check_baseline(engine, inputs, points):
                    raise EnvfuzzError(
                        "cannot fuzz with this coverage: choose other modules with --cover"
                    )
                folder.make_folders()
                fields = settings | add_words(engine.plan, given_tokens, words, tables)
                fields |= {"options": add_tokens(engine.plan, known), "option_count": len(known)}
                fields |= add_imports(engine.plan, folder, inputs, corpus, points)
                yield engine, fields | {"progress_fd": progress.fd}

        folder.remove_leftovers()
        facts = {
            "left_alone": left_alone(inputs, processes, points, problems),
            "main_sources": weights.main_sources,
        }
        findings = Findings(folder, inputs, plain, options)
        campaign = Campaign(
            folder, recording, inputs, options, progress, findings, facts, on_stats, on_entry
        )
        return campaign.run(prepared, instrumenting, mutator)


def _choose_modules(
    recording: Recording,
    processes: Sequence[Process],
    points: Mapping[Process, SnapshotPoints],
    options: FuzzOptions,
) -> list[str]:
    """The programs that read the main input come first."""
    main = {
        p: min(events)
        for p, own in points.items()
        if (events := [e for e in own if own[e].is_main and e != TREE_POINT])
    }
    programs = {process.program for process in points}
    for process in processes:
        # A changed run goes on through the children that it starts, and through exec.
        line = [process, *process.ancestors]
        is_reached = any(
            main.get(each.parent, math.inf) <= each.forked_at for each in line if each.parent
        )
        since = 0 if is_reached else main.get(process, math.inf)
        ends = [at for at, _ in process.programs[1:]]
        programs |= {
            path
            for (_, path), end in zip(process.programs, [*ends, sys.maxsize], strict=False)
            if since < end
        }
        if process.tree_start and TREE_POINT in points.get(process, {}):
            programs |= {each.program for each in process.tree_start.reached}
    first = {process.program for process in main}
    return sorted(
        choose_covered(recording, programs, options.cover), key=lambda path: path not in first
    )


def _added_programs(recording: Recording) -> dict[str, Binary]:
    """Those that the recording never started, unless rewriting them would hold the campaign up."""
    return {
        binary.path: binary
        for binary in recording.manifest.binaries
        if binary.path in recording.survey.programs
        and not is_c_library(binary.path)
        and read_elf(binary.location).code_size < _ADDED_CODE_LIMIT
    }


def _settings(options: FuzzOptions) -> layout.PlanFields:
    return {
        "mode": layout.MODE_FUZZ,
        "seed": options.seed % 2**64 or int.from_bytes(os.urandom(8)),
        "max_execs": options.max_execs or 0,
        "repeatable": options.is_repeatable,
        "timeout_ms": options.timeout or 0,
        "depth": options.depth,
        "blackbox": options.blackbox,
        "fork_each_run": options.snapshot == "fork",
        "may_persist": options._may_persist,
        "job_count": options.jobs,
        "only_imports": options.dry_run,
    }
