"""The three things that a libFuzzer command line can ask for: run files, merge, or fuzz."""

import contextlib
import logging
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import FrameType

from envfuzz.caller import Caller
from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.campaign.preparing import fuzz
from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.integrations.libfuzzer.artifacts import is_fatal, report, say, write_artifact
from envfuzz.integrations.libfuzzer.corpus import Corpus
from envfuzz.integrations.libfuzzer.flags import INPUT_LIMIT, CommandLine, Flags
from envfuzz.integrations.libfuzzer.harness import Harness, find_harness
from envfuzz.integrations.libfuzzer.native import run_files
from envfuzz.integrations.libfuzzer.recording import options_for, record_harness
from envfuzz.integrations.libfuzzer.search import Search
from envfuzz.messages import log
from envfuzz.store.out import Out

INTERRUPTED = 72


def run_command_line(caller: Caller, line: CommandLine, keep_in: Path | None = None) -> int:
    """Returns libFuzzer's exit status. `keep_in` gets the recording, its queue and its findings."""
    flags, paths = line.flags, line.paths[1:]
    harness = find_harness(caller, line.paths[0], line.passed_on, flags)
    _check(caller, paths, flags, keep_in)
    with _noting_interrupts() as interrupts, contextlib.suppress(KeyboardInterrupt):
        if paths and not paths[0].is_dir():
            return _run_once_each(harness, paths, flags)
        with _scratch(keep_in) as scratch:
            corpus = Corpus(paths, flags.max_len, scratch / "inputs")
            mode = _merge if flags.merge else _fuzz
            status = mode(harness, corpus, scratch / "out", flags)
        if status or not interrupts:
            return status
    say("libFuzzer: run interrupted; exiting")
    return INTERRUPTED


def _check(caller: Caller, paths: Sequence[Path], flags: Flags, keep_in: Path | None) -> None:
    for path in paths:
        if not path.exists():
            raise BadFileError(f"there is no corpus folder or input file {path}")
        if path.is_dir() != paths[0].is_dir():
            raise BadFileError(f"give folders to fuzz or files to run, not {paths[0]} and {path}")
    if flags.merge and (len(paths) < 2 or not paths[0].is_dir()):
        raise BadFileError("-merge=1 takes two or more corpus folders")
    artifacts = Path(flags.exact_artifact_path or f"{flags.artifact_prefix}crash").parent
    if not artifacts.is_dir():
        raise BadFileError(f"there is no folder {artifacts} for the artifacts")
    if flags.dict:
        read_dictionary(Path(flags.dict))
    if keep_in:
        Out(keep_in).check_replaceable(caller.directory)


@contextlib.contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    """A campaign ends cleanly on KeyboardInterrupt, but our exit status has to show it."""
    interrupts: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield interrupts


@contextlib.contextmanager
def _scratch(keep_in: Path | None) -> Iterator[Path]:
    """The user is not told of files in it, which will be gone before they can be looked at."""
    with tempfile.TemporaryDirectory(prefix="envfuzz-") as name:

        def is_worth_saying(record: logging.LogRecord) -> bool:
            return record.levelno > logging.INFO or name not in record.getMessage()

        log.addFilter(is_worth_saying)
        try:
            yield Path(name)
        finally:
            log.removeFilter(is_worth_saying)
            if keep_in and Path(name, "out").exists():
                keep_in.absolute().parent.mkdir(parents=True, exist_ok=True)
                with Out(keep_in).replaced() as fresh:
                    shutil.copytree(Path(name, "out"), fresh.path, dirs_exist_ok=True)


def _run_once_each(harness: Harness, paths: Sequence[Path], flags: Flags) -> int:
    say(f"{harness.path.name}: Running {len(paths)} inputs 1 time(s) each.")
    failure = next(run_files(harness, paths, flags, announces=True), None)
    return report(failure, flags) if failure else 0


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


def _fuzz(harness: Harness, corpus: Corpus, out: Path, flags: Flags) -> int:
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


def _merge(harness: Harness, corpus: Corpus, out: Path, flags: Flags) -> int:
    own = corpus.own_count
    say(f"MERGE-OUTER: {len(corpus.seeds)} files, {own} in the initial corpus")
    seeds, _ = _try_seeds(
        harness, corpus.seeds, replace(flags, ignore_crashes=1, ignore_timeouts=1)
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
