"""Which processes, sources and modules a command is about."""

import fnmatch
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from envfuzz.engine.binaries import is_c_library, read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording

SYSTEM_LIBRARIES = ("/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/")
# Of the system's libraries, this much code gets coverage by default. Rewriting and scanning the
# hundred libraries of a desktop program would cost more than it finds.
_SYSTEM_CODE_BUDGET = 6 << 20


class Globs:
    """A glob may name a file by its whole path, by one from `directory`, or by its last parts."""

    def __init__(self, globs: Sequence[str], directory: Path) -> None:
        self._names = {*globs, *(str((directory / glob).resolve()) for glob in globs)}
        forms = (fnmatch.translate(start + glob) for glob in globs for start in ("", "*/"))
        self._pattern = re.compile("|".join(forms) or "(?!)")

    def __contains__(self, name: str) -> bool:
        return name in self._names or bool(self._pattern.match(name))


def choose_processes(
    processes: Sequence[Process], wanted: Sequence[str], recording: Recording
) -> list[Process]:
    """Each of `wanted` is a process's number, or a glob for the program that it ends up running."""
    if not wanted:
        families = itertools.groupby(processes, lambda process: process.part)
        return [
            p for part, own in families if part for p in _followed(list(own), part.manifest.follow)
        ]
    globs = Globs(wanted, recording.caller.directory)
    chosen = [
        process
        for process in processes
        if str(process.number) in wanted
        or process.program in globs
        or (process.command and process.command[0] in globs)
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
            if not any(map(Globs([glob], here).__contains__, paths)):
                raise EnvfuzzError(f"--cover {glob} matches no module: env-fuzz show lists them")
        return list(filter(Globs(globs, here).__contains__, paths))
    covered, budget, programs = [], _SYSTEM_CODE_BUDGET, set(programs)
    for binary in recording.manifest.binaries:
        path, elf = binary.path, read_elf(binary.location)
        if path in programs:
            covered.append(path)
        elif is_c_library(path) or not elf.code_size or ".so" not in Path(path).name:
            continue
        elif not path.startswith(SYSTEM_LIBRARIES):
            covered.append(path)
        elif elf.code_size <= budget:
            covered.append(path)
            budget -= elf.code_size
    return covered
