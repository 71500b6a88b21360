"""Getting a recording ready to be fuzzed, and fuzzing it."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.baseline import check_baseline, left_alone
from envfuzz.campaign.confirming import Findings
from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.campaign.imports import add_imports, corpus_files
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.progress import Progress
from envfuzz.campaign.running import Campaign, FuzzResult
from envfuzz.campaign.scanning import scan_module
from envfuzz.campaign.weights import weigh
from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log
from envfuzz.store.out import Out
from envfuzz.store.patch import Patch
from envfuzz.store.stats import Stats
from envfuzz.world.inputs import Inputs
from envfuzz.world.recording import open_recording
from envfuzz.world.replayer import Replayer
from envfuzz.world.selection import choose_covered, choose_processes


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
        recording = open_recording(caller, out)
        inputs = Inputs(recording)
        processes = choose_processes(inputs.processes, options.process, recording)
        plain = stack.enter_context(Replayer(recording, inputs))
        findings = Findings(folder, inputs, plain, options)
        problems = check_baseline(plain, inputs, weigh(inputs, processes, recording, options))
        snapshot_points = weigh(
            inputs, [p for p in processes if p not in problems], recording, options
        )
        programs = [process.program for process in snapshot_points]
        covered = [] if options.blackbox else choose_covered(recording, programs, options.cover)
        log.info(f"coverage: {', '.join(Path(path).name for path in covered) or 'none'}")
        scans = {
            b.path: scan_module(caller, b) for b in recording.manifest.binaries if b.path in covered
        }
        comparisons = {path: each.comparisons for path, each in scans.items()}
        engine = stack.enter_context(Replayer(recording, inputs, comparisons, snapshot_points))
        if covered and check_baseline(engine, inputs, snapshot_points):
            raise EnvfuzzError("cannot fuzz with this coverage: choose other modules with --cover")
        folder.make_folders()
        folder.remove_leftovers()
        progress = stack.enter_context(
            contextlib.closing(Progress(inputs, recording.tables, options.jobs))
        )
        words = [word for each in scans.values() for word in each.words]
        fields = _settings(options) | _add_tokens(engine.plan, given_tokens, words)
        fields |= add_imports(engine.plan, folder, inputs, corpus) | {"progress_fd": progress.fd}
        others = left_alone(inputs, processes, snapshot_points, problems)
        campaign = Campaign(folder, inputs, options, progress, findings, others, on_stats, on_entry)
        return campaign.run(engine, fields)


def _settings(options: FuzzOptions) -> layout.PlanFields:
    return {
        "mode": layout.MODE_FUZZ,
        "seed": options.seed % 2**64 or int.from_bytes(os.urandom(8)),
        "max_execs": options.max_execs or 0,
        "repeatable": bool(options.seed and options.max_execs and options.jobs == 1),
        "timeout_ms": options.timeout or 0,
        "depth": options.depth,
        "blackbox": options.blackbox,
        "fork_each_run": options.snapshot == "fork",
        "job_count": options.jobs,
        "only_imports": options.dry_run,
    }


def _add_tokens(plan: Plan, given: Sequence[bytes], found: Sequence[bytes]) -> layout.PlanFields:
    token = layout.Token
    rows = [token.pack(data=plan.add(each, 1), size=len(each)) for each in (*given, *found)]
    return {"tokens": plan.add_all(rows), "token_count": len(rows), "given_token_count": len(given)}
