"""Which processes, sources and modules a command is about."""

import fnmatch
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from envfuzz.engine.binaries import usually_covered
from envfuzz.errors import EnvfuzzError
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording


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
    paths = [binary.path for binary in recording.manifest.binaries]
    if globs:
        here = recording.caller.directory
        for glob in globs:
            if not any(map(Globs([glob], here).__contains__, paths)):
                raise EnvfuzzError(f"--cover {glob} matches no module: env-fuzz show lists them")
        return list(filter(Globs(globs, here).__contains__, paths))
    locations = {binary.path: binary.location for binary in recording.manifest.binaries}
    return usually_covered(locations, set(programs))
