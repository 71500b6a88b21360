"""Getting a recording ready to be fuzzed, and fuzzing it."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.baseline import check_baseline, left_alone, obstacles
from envfuzz.campaign.confirming import Findings
from envfuzz.campaign.detecting import choose_detectors, replays_when_filled, unchanged_patches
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
from envfuzz.campaign.modules import added_programs, choose_modules
from envfuzz.campaign.mutator import CustomMutator, library_host
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.progress import Progress
from envfuzz.campaign.running import Campaign, FuzzResult, Launch
from envfuzz.campaign.weights import Weights
from envfuzz.debug.filling import filling_fields
from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import listed, log, printable
from envfuzz.record.rebuilt import open_current
from envfuzz.store.out import Out
from envfuzz.store.patch import Patch
from envfuzz.store.stats import Stats
from envfuzz.world.checks import choose_checked
from envfuzz.world.nodes import ARGUMENTS
from envfuzz.world.replayer import Replayer
from envfuzz.world.selection import choose_processes

_SOURCES_NAMED = 5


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
        if (
            host := library_host(caller, options.mutator)
            if options.mutator
            else options._mutator_host
        ):
            mutator = CustomMutator(host, options.jobs, settings["seed"], stack)
            settings["mutator_fd"] = mutator.fd
        recording, inputs = open_current(caller, out)
        processes = choose_processes(inputs.processes, options.process, recording)
        settings["detectors"] = choose_detectors(options.detect, recording)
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
        covered = (
            [] if options.blackbox else choose_modules(recording, processes, points, options.cover)
        )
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

        is_filled = bool(settings["detectors"] & layout.DETECTOR_UNINIT)
        fill_waits = is_filled and not replays_when_filled(plain, inputs, points)

        @contextlib.contextmanager
        def prepared() -> Iterator[Launch]:
            """With the modules that are ready."""
            added = added_programs(recording) if covered and not options.cover else {}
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
                if is_filled:
                    fields |= filling_fields(engine, layout.FIRST_FILL, waits=fill_waits)
                yield engine, fields | {"progress_fd": progress.fd}

        folder.remove_leftovers()
        facts = {
            "left_alone": left_alone(inputs, processes, points, problems),
            "main_sources": weights.main_sources,
        }
        findings = Findings(folder, inputs, plain, options)
        if is_filled:
            findings.look_for_uninit(unchanged_patches(inputs, points, recording))
        campaign = Campaign(
            folder, recording, inputs, options, progress, findings, facts, on_stats, on_entry
        )
        return campaign.run(prepared, instrumenting, mutator)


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
