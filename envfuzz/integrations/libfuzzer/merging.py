"""-merge=1 with no recording: the files run natively, in copies that have edge counters."""

import hashlib
import os
import select
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import lifeline
from envfuzz.engine.binaries import read_elf, usually_covered
from envfuzz.engine.cache import cache_folder
from envfuzz.errors import CannotStartError
from envfuzz.integrations.libfuzzer.artifacts import report, say, write_artifact
from envfuzz.integrations.libfuzzer.corpus import files_by_size, sha1
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.integrations.libfuzzer.harness import SANITIZER_RUNTIME, Harness, joined
from envfuzz.integrations.libfuzzer.native import Watch, run_files
from envfuzz.messages import log
from envfuzz.store.out import write_whole
from rewriter.elf.image import DT_SONAME
from rewriter.errors import RewriteError
from rewriter.overlay import _rewriter_digest


def merge_natively(harness: Harness, folders: Sequence[Path], flags: Flags, scratch: Path) -> bool:
    """False, with nothing changed, if the harness cannot be run in that way."""
    if not harness.is_preloaded:
        return False
    own, others = (_inputs(group, flags.max_len, scratch) for group in (folders[:1], folders[1:]))
    # A program that was built for libFuzzer has counters already.
    section = read_elf(harness.program).section("__sancov_cntrs")
    counters = f"{section.address},{section.size}" if section else "0,0"
    with tempfile.TemporaryFile(dir=scratch) as seen:
        watch = Watch(merges=lambda pipe: f"{pipe},{seen.fileno()},{counters}", fds=[seen.fileno()])
        try:
            counted = _with_copies(harness, bool(section), flags)
            say(f"MERGE-OUTER: {len(own) + len(others)} files, {len(own)} in the initial corpus")
            for failure in run_files(counted, own + others, flags, watch):
                report(failure, flags)
                write_artifact(failure.kind, failure.path.read_bytes(), flags)
        except (CannotStartError, RewriteError) as error:
            log.info(f"merging in the model, since with instrumented copies {error}")
            return False
    held = set(own)
    added = {sha1(data): data for data in (p.read_bytes() for p in watch.new if p not in held)}
    for name, data in added.items():
        write_whole(folders[0] / name, data)
    say(f"MERGE-OUTER: {len(added)} new files added")
    return True


def _inputs(folders: Sequence[Path], max_len: int, scratch: Path) -> list[Path]:
    """The shortest first, and none empty or too long."""
    paths = []
    for size, name in files_by_size([folder.absolute() for folder in folders]):
        path = Path(name)
        if size > max_len > 0:
            data = path.read_bytes()[:max_len]
            write_whole(path := scratch / sha1(data), data)
        paths += [path] * bool(size)
    return paths


def _loaded_libraries(harness: Harness, flags: Flags) -> list[Path]:
    """Once it has been initialised."""
    with tempfile.TemporaryFile() as listing:
        with lifeline.started(
            harness.command([]),
            env=harness.environment | {"ENVFUZZ_DRIVER_LIST": str(listing.fileno())},
            pass_fds=[listing.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process:
            with open(os.pidfd_open(process.pid), "rb") as ended:
                select.select([ended], [], [], flags.timeout or None)
            if process.poll() != 0:
                raise CannotStartError(f"{harness.path.name} does not start")
        listing.seek(0)
        return [Path(os.fsdecode(name)) for name in listing.read().split(b"\0") if b"/" in name]


def _with_copies(harness: Harness, has_counters: bool, flags: Flags) -> Harness:
    loaded = _loaded_libraries(harness, flags)
    names = {str(path.resolve()): path for path in loaded}
    own = str(harness.path.resolve())
    wanted = usually_covered(names | ({} if has_counters else {own: harness.path}), [own])
    wanted = [path for path in wanted if not SANITIZER_RUNTIME.fullmatch(Path(path).name)]
    copies = _copies(harness.caller, {path: names.get(path, harness.path) for path in wanted})
    environment, is_object = dict(harness.environment), harness.program != harness.path
    executable = copies.pop(own, None)
    if is_object:
        environment["ENVFUZZ_DRIVER_COPY"] = str(executable)
    # A copy's $ORIGIN is another, and a library that is preloaded outranks any search path.
    folders = dict.fromkeys(str(path.absolute().parent) for path in [*copies.values(), *loaded])
    environment["LD_LIBRARY_PATH"] = joined(*folders, environment["LD_LIBRARY_PATH"])
    if not is_object:
        libraries = (path.name for path in copies.values() if read_elf(path).strings(DT_SONAME))
        environment["LD_PRELOAD"] = joined(environment["LD_PRELOAD"], *libraries)
    return replace(harness, environment=environment, executable=None if is_object else executable)


def _copies(caller: Caller, sources: dict[str, Path]) -> dict[str, Path]:
    """In the cache, each in a folder of its own and under the name by which it is loaded."""
    copies = {}
    for key, path in sources.items():
        digest = hashlib.sha256(_rewriter_digest() + path.read_bytes()).hexdigest()[:40]
        copies[key] = cache_folder(caller) / f"{digest}.copy" / path.name
    if missing := [(sources[key], copy) for key, copy in copies.items() if not copy.exists()]:
        from rewriter import instrument_many

        for source, copy in missing:
            log.info(f"instrumenting {source}")
            copy.parent.mkdir(parents=True, exist_ok=True)
        for result in instrument_many(missing, syscalls=False, edges=True):
            if isinstance(result, RewriteError):
                raise result
    return copies
