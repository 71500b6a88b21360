"""Checking a libFuzzer command line, and choosing what it asks for."""

import contextlib
import logging
import re
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType

from envfuzz.caller import Caller
from envfuzz.errors import BadFileError
from envfuzz.integrations.libfuzzer.artifacts import report, say
from envfuzz.integrations.libfuzzer.corpus import Corpus
from envfuzz.integrations.libfuzzer.flags import CommandLine, Flags
from envfuzz.integrations.libfuzzer.harness import Harness, find_harness
from envfuzz.integrations.libfuzzer.jobs import run_jobs
from envfuzz.integrations.libfuzzer.merging import merge_natively
from envfuzz.integrations.libfuzzer.native import Watch, run_files
from envfuzz.integrations.libfuzzer.reducing import reduce_crash
from envfuzz.messages import log
from envfuzz.store.out import Out

INTERRUPTED = 72


def run_command_line(caller: Caller, line: CommandLine, keep_in: Path | None = None) -> int:
    """Returns libFuzzer's exit status. `keep_in` gets the recording, its queue and its findings."""
    flags, paths = line.flags, line.paths[1:]
    harness = find_harness(caller, line.paths[0], line.passed_on, flags, bool(keep_in))
    _check(caller, paths, flags, keep_in)
    with _noting_interrupts() as interrupts, contextlib.suppress(KeyboardInterrupt):
        if flags.jobs:
            return run_jobs(line, keep_in)
        with _scratch(keep_in) as scratch:
            status = _run_mode(harness, paths, flags, scratch, bool(keep_in))
        if status or not interrupts:
            return status
    say("libFuzzer: run interrupted; exiting")
    return INTERRUPTED


def _run_mode(
    harness: Harness, paths: Sequence[Path], flags: Flags, scratch: Path, is_kept: bool
) -> int:
    merges = flags.merge or flags.set_cover_merge
    if flags.minimize_crash or flags.cleanse_crash:
        return reduce_crash(harness, paths[0], flags, scratch)
    if paths and not paths[0].is_dir():
        say(f"{harness.path.name}: Running {len(paths)} inputs {max(flags.runs, 1)} time(s) each.")
        failure = next(run_files(harness, paths, flags, Watch(announces=True)), None)
        return report(failure, flags) if failure else 0
    if merges and not is_kept and merge_natively(harness, paths, flags, scratch):
        return 0
    # Importing all that a campaign needs takes longer than many a merge.
    from envfuzz.integrations.libfuzzer.fuzzing import fuzz_harness, merge_in_model

    corpus = Corpus(paths, flags.max_len, scratch / "inputs", _seed_inputs(flags.seed_inputs))
    return (merge_in_model if merges else fuzz_harness)(harness, corpus, scratch / "out", flags)


def _seed_inputs(value: str) -> list[Path]:
    listed = Path(value[1:]).read_text("utf-8-sig") if value.startswith("@") else value
    return [Path(name.strip()) for name in re.split(r"[,\n]", listed) if name.strip()]


def _check(caller: Caller, paths: Sequence[Path], flags: Flags, keep_in: Path | None) -> None:
    reduces = flags.minimize_crash or flags.cleanse_crash
    artifacts = Path(flags.exact_artifact_path or f"{flags.artifact_prefix}crash").parent
    for folder in [artifacts, *paths[: not reduces]] if flags.create_missing_dirs else ():
        if not folder.exists():
            folder.mkdir(parents=True)
    for path in [*paths, *_seed_inputs(flags.seed_inputs)]:
        if not path.exists():
            raise BadFileError(f"there is no corpus folder or input file {path}")
    for path in paths:
        if path.is_dir() != paths[0].is_dir():
            raise BadFileError(f"give folders to fuzz or files to run, not {paths[0]} and {path}")
    if (flags.merge or flags.set_cover_merge) and (len(paths) < 2 or not paths[0].is_dir()):
        raise BadFileError("-merge=1 takes two or more corpus folders")
    if reduces and (len(paths) != 1 or paths[0].is_dir()):
        raise BadFileError("-minimize_crash=1 and -cleanse_crash=1 take one file")
    if flags.cleanse_crash and not flags.exact_artifact_path:
        raise BadFileError("-cleanse_crash=1 needs -exact_artifact_path")
    if not artifacts.is_dir():
        raise BadFileError(f"there is no folder {artifacts} for the artifacts")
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
