"""One quick pass over the log, for the places on this machine that the processes went to."""

import contextlib
import posixpath
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.engine.tables import Tables
from envfuzz.errors import EnvfuzzError
from envfuzz.store.survey import Survey
from envfuzz.world.checkout import IN_PLACE, Checkout
from envfuzz.world.events import AT_FDCWD, FORKS, Event, Log, events
from envfuzz.world.surveyor import NEVER, Surveyor

_PATH_LIMIT = 50_000
# A file's timestamp is from a clock that lags by up to a tick.
_TICK_NANOSECONDS = 10_000_000


class _Place(NamedTuple):
    root: str = "/"
    directory: str = "/"
    """As the process sees it."""


class Visits:
    def __init__(self, log: Log, tables: Tables) -> None:
        self.paths: dict[tuple[str, str], None] = {}
        """Each with the root that it was under."""
        self.binaries_in_chroot: dict[str, tuple[str, str]] = {}
        """By the name that the log has: the path and the root."""
        self._programs: set[str] = set()
        self._began, self._tables = 0, tables
        self._places: dict[int, _Place] = defaultdict(_Place)
        self._directories: dict[tuple[int, int], str] = {}
        self._path_arguments = {
            call.number: indexes
            for call in tables.calls.values()
            if (
                indexes := [
                    i for i, a in enumerate(call.arguments) if a.type == layout.ARGUMENT_PATH
                ]
            )
        }
        wanted = {*self._path_arguments, *map(tables.numbers().get, (*FORKS, "fchdir", "connect"))}
        for event in events(log, set(tables.calls) - wanted):
            if len(self.paths) < _PATH_LIMIT:
                self._follow(event, self._places[event.process])

    def add_to(self, survey: Survey, checkout: Checkout | None = None) -> Surveyor:
        """In a checkout every file is newer than the recording, yet the program made none."""
        began = NEVER if checkout else self._began - _TICK_NANOSECONDS
        surveyor = Surveyor(survey, began, checkout or IN_PLACE)
        surveyor.add_standard(self._tables)
        for program in self._programs:
            # The log has only the file that this path leads to.
            with contextlib.suppress(EnvfuzzError, NotAProgramError, OSError):
                loader = read_elf(Path((checkout or IN_PLACE).location(program))).loader
                surveyor.resolve(str(loader or "/"))
        for path, root in self.paths:
            found = surveyor.resolve(path, root)
            if found and path.endswith("/") and not found.startswith(("/proc", "/sys")):
                surveyor.list(found)
        return surveyor

    def _visit(self, place: _Place, path: str, base: str | None = None) -> str:
        whole = posixpath.join(base or place.directory, path)
        self.paths[whole, place.root] = None
        return whole

    def _follow(self, event: Event, place: _Place) -> None:
        name = self._tables.call_name(event.number)
        if event.kind == layout.EVENT_CALL:
            self._call(event, name, place)
        elif event.kind == layout.EVENT_SURVEY and name == "getcwd" and not event.failed:
            self._places[event.process] = _Place("/", self._visit(place, event.string(0) + "/"))
        elif event.kind == layout.EVENT_SURVEY and name == "clock_gettime" and not event.args[0]:
            seconds, nanoseconds = memoryview(event.data(1)).cast("q")
            self._began = seconds * 10**9 + nanoseconds
        elif event.kind == layout.EVENT_DESCRIPTOR and event.string(0).startswith("/"):
            self._directories[event.process, event.args[0]] = self._visit(
                place, event.string(0) + "/"
            )
        elif event.kind in (layout.EVENT_START, layout.EVENT_BINARY):
            if event.kind == layout.EVENT_START:
                self._visit_programs(event, place)
                self._programs.add(event.string(layout.START_PROGRAM))
            parts = (
                (layout.START_PROGRAM, layout.START_LOADER)
                if event.kind == layout.EVENT_START
                else (0,)
            )
            for path in filter(None, map(event.string, parts)):
                whole = self._visit(place, path)
                if place.root != "/":
                    self.binaries_in_chroot[path] = whole, place.root

    def _visit_programs(self, start: Event, place: _Place) -> None:
        """The links that led to the program, and where a changed run may look for another."""
        for name in (start.string(layout.START_NAME), *start.strings(layout.START_ARGUMENTS)[:1]):
            if "/" in name:
                self._visit(place, name)
        for variable in start.strings(layout.START_ENVIRONMENT):
            name, _, value = variable.partition("=")
            if name == "PATH":
                for folder in value.split(":"):
                    self._visit(place, (folder or ".") + "/")
            # A shell checks these as it starts. They need not name the working directory.
            elif name in ("PWD", "OLDPWD"):
                self._visit(place, value)

    def _call(self, event: Event, name: str, place: _Place) -> None:
        if name in FORKS and event.args[5]:
            self._places[event.args[5]] = place
        elif name == "fchdir" and (
            directory := self._directories.get((event.process, event.args[0]))
        ):
            self._places[event.process] = place._replace(directory=directory)
        elif name == "connect" and event.data(1)[:2] == b"\1\0" and event.data(1)[2:3].strip(b"\0"):
            self._visit(place, event.string(1, start=2))
        arguments = (
            self._tables.calls[event.number].arguments if event.number in self._tables.calls else ()
        )
        for index in self._path_arguments.get(event.number, ()):
            has_base = index and arguments[index - 1].type == layout.ARGUMENT_DIRFD
            fd = event.integer(index - 1) if has_base else AT_FDCWD
            base = self._directories.get((event.process, fd))
            if not event.string(index) or (fd != AT_FDCWD and not base):
                continue
            whole = self._visit(
                place, event.string(index) + "/" * (name in ("chdir", "chroot")), base
            )
            if name == "chdir" and not event.failed:
                self._places[event.process] = place._replace(directory=whole)
            elif name == "chroot" and not event.failed:
                root = Surveyor(Survey(), 0).resolve(whole, place.root) or place.root
                inside = posixpath.relpath(posixpath.join(place.root, place.directory[1:]), root)
                self._places[event.process] = _Place(root, posixpath.normpath(f"/{inside}"))
