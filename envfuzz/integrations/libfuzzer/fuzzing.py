"""The modes that need a recording: fuzzing, and a merge in the model."""

from dataclasses import replace
from pathlib import Path

from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.campaign.preparing import fuzz
from envfuzz.errors import EnvfuzzError
from envfuzz.integrations.libfuzzer.artifacts import is_fatal, report, say, write_artifact
from envfuzz.integrations.libfuzzer.corpus import Corpus
from envfuzz.integrations.libfuzzer.flags import INPUT_LIMIT, Flags
from envfuzz.integrations.libfuzzer.harness import Harness
from envfuzz.integrations.libfuzzer.native import run_files
from envfuzz.integrations.libfuzzer.recording import options_for, record_harness
from envfuzz.integrations.libfuzzer.search import Search
from envfuzz.messages import log


def _try_seeds(harness: Harness, paths: list[Path], flags: Flags) -> tuple[list[Path], int | None]:
    """The seeds that pass, and the exit status if one fails fatally."""
    failed = set()
    for failure in run_files(harness, paths, flags):
        status = report(failure, flags)
        write_artifact(failure.kind, failure.path.read_bytes(), flags)
        if is_fatal(failure, flags):
            return [], status
        failed.add(failure.path)
    return [path for path in paths if path not in failed], None


def fuzz_harness(harness: Harness, corpus: Corpus, out: Path, flags: Flags) -> int:
    if flags.dict:
        read_dictionary(Path(flags.dict), INPUT_LIMIT)
    for folder, count in corpus.counts.items():
        say(f"INFO: {count:8} files found in {folder}")
    empty = corpus.stash(b"")
    first = [empty, *(corpus.seeds or [corpus.stash(b"\n")] * bool(flags.runs))]
    passed, status = _try_seeds(harness, first, flags)
    runs, seconds = len(first), 0.0
    if status is None and not 0 <= flags.runs <= runs:
        seeds = [path for path in passed if path != empty]
        if not seeds:
            raise EnvfuzzError("cannot fuzz: the harness fails on every seed")
        search = Search(harness, corpus, seeds, out, flags)
        search.run(flags.runs - runs if flags.runs > 0 else None)
        status, runs, seconds = search.status, runs + search.runs, search.seconds
        if status is None and flags.verbosity:
            say(f"#{runs}\tDONE   cov: {search.edges} corp: {len(seeds) + len(corpus.added)}")
    if status is None:
        say(f"Done {runs} runs in {seconds:.0f} second(s)")
    if flags.print_final_stats:
        say(f"stat::number_of_executed_units: {runs}")
        say(f"stat::average_exec_per_sec:     {runs / seconds if seconds else 0:.0f}")
        say(f"stat::new_units_added:          {len(corpus.added)}")
    return status or 0


def merge_in_model(harness: Harness, corpus: Corpus, out: Path, flags: Flags) -> int:
    """Slower than merging.py, but it needs neither our library nor copies, and fills `out`."""
    own = corpus.own_count
    say(f"MERGE-OUTER: {len(corpus.seeds)} files, {own} in the initial corpus")
    seeds, _ = _try_seeds(
        harness, corpus.seeds, replace(flags, ignore_crashes=1, ignore_timeouts=1, ignore_ooms=1)
    )
    corpus.forget_later_folders()
    for path in [path for path in seeds if path.stat().st_size > INPUT_LIMIT]:
        log.warning(f"{path} is too long to measure, and is kept; -max_len would cut it")
        corpus.add(path.read_bytes())
        seeds.remove(path)
    if seeds:
        # The recorded input's coverage is counted first, so it must be in the result.
        record_harness(harness, [], seeds[0].read_bytes(), out, flags)
        corpus.add(seeds[0].read_bytes())
        options = replace(
            options_for(harness, out),
            corpus=seeds,
            dry_run=True,
            max_len=corpus.max_len,
            timeout=flags.timeout * 1000,
        )
        fuzz(harness.caller, out, options, on_entry=lambda patch: corpus.add(patch.entries[0].data))
    say(f"MERGE-OUTER: {len(corpus.added)} new files added")
    return 0
