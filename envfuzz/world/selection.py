"""Which processes, sources and modules a command is about."""

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path

from envfuzz.engine.binaries import is_c_library, read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording

_SYSTEM_LIBRARIES = ("/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/")
# Of the system's libraries, this much code gets coverage by default. Rewriting and scanning the
# hundred libraries of a desktop program would cost more than it finds.
_SYSTEM_CODE_BUDGET = 6 << 20


def matches(name: str, globs: Iterable[str], directory: Path) -> bool:
    """A glob may name a file by its whole path, by one from `directory`, or by its last parts."""
    return any(
        name == glob
        or fnmatch.fnmatchcase(name, glob)
        or fnmatch.fnmatchcase(name, f"*/{glob}")
        or (name.startswith("/") and name == str((directory / glob).resolve()))
        for glob in globs
    )


def choose_processes(
    processes: Sequence[Process], wanted: Sequence[str], recording: Recording
) -> list[Process]:
    """Each of `wanted` is a process's number, or a glob for the program that it ends up running."""
    if not wanted:
        return _followed(processes, recording.manifest.follow)
    here = recording.caller.directory
    chosen = [
        process
        for process in processes
        if str(process.number) in wanted
        or matches(process.program, wanted, here)
        or (process.command and matches(process.command[0], wanted, here))
    ]
    if not chosen:
        raise EnvfuzzError(f"no process matches {', '.join(wanted)}: env-fuzz show lists them")
    return chosen


def _followed(processes: Sequence[Process], follow: str) -> list[Process]:
    line = [processes[0]]
    for process in processes:
        if follow == "child" and process.parent is line[-1]:
            line.append(process)
    return line if follow in ("parent", "child") else list(processes)


def choose_covered(
    recording: Recording, programs: Iterable[str], globs: Sequence[str]
) -> list[str]:
    """By default the programs, their own libraries, and the system's in the order of loading,
    which is nearest first. The C library is left out: every input takes new paths through it."""
    paths = [binary.path for binary in recording.manifest.binaries]
    if globs:
        here = recording.caller.directory
        for glob in globs:
            if not any(matches(path, [glob], here) for path in paths):
                raise EnvfuzzError(f"--cover {glob} matches no module: env-fuzz show lists them")
        return [path for path in paths if matches(path, globs, here)]
    covered, budget, programs = [], _SYSTEM_CODE_BUDGET, set(programs)
    for binary in recording.manifest.binaries:
        path, elf = binary.path, read_elf(binary.location)
        if path in programs:
            covered.append(path)
        elif is_c_library(path) or not elf.code_size or ".so" not in Path(path).name:
            continue
        elif not path.startswith(_SYSTEM_LIBRARIES):
            covered.append(path)
        elif elf.code_size <= budget:
            covered.append(path)
            budget -= elf.code_size
    return covered
