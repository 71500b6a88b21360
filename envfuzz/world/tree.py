"""The tree of directories that one process found, with the changes that others made to it.

Each name has versions, each from a given time on. The process's own changes are followed, so that
later lookups lead to the right place, but they are left to the model to make again.
"""

import errno
import posixpath
import re
import stat
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.store.survey import Survey
from envfuzz.world.channels import read_status
from envfuzz.world.nodes import Node

MISSING = -errno.ENOENT
TARGET = ""
"""Among a link's entries: what it led to, while its text was not known."""

_LINK_LIMIT = 40
# The model makes these up, in the process's own directory of /proc.
_MADE_UP = ("fd", "fdinfo", "task", "cwd", "root", "exe")
_OF_PROCESS = re.compile(r"/proc/(\d|self|thread-self)")


class Version(NamedTuple):
    since: int
    file: "File | int"
    """Or a negative errno."""
    is_own: bool = False


@dataclass(eq=False)
class File:
    type: int
    """As S_IFMT gives it; 0 if it is known only to exist."""
    path: str | None = None
    """Where it lay before the process moved anything, which is where the survey has it."""
    node: Node | None = None
    status: bytes = b""
    inode: int = 0
    text: str | None = None
    flags: int = 0
    links_made: int = 0
    """By the process, before it first saw the status."""
    is_assumed: bool = False
    """A directory on the way of a lookup that failed, which may not be there itself."""
    is_own: bool = False
    listed_at: int = 0
    place: "Place | None" = None
    versions: dict[str, list[Version]] = field(default_factory=dict)
    present: dict[str, Version] = field(default_factory=dict)
    """Includes the process's own changes. `since` is when the name was last seen."""


class Place(NamedTuple):
    directory: File
    name: str

    @property
    def file(self) -> File | None:
        if self.name == ".":
            return self.directory
        version = self.directory.present.get(self.name)
        return version.file if version and isinstance(version.file, File) else None


class Tree:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.top = self.root = self.directory = File(stat.S_IFDIR, "/")
        self.time = self.last_input = 0
        """Of the event at hand, and when the process last got input."""
        self.program = ""
        self.sightings: list[tuple[str, str, int, File | None]] = []
        """What it found under a name, before any change of its own: directory, name and time."""
        self._of_node: dict[Node, File] = {}

    @property
    def own_nodes(self) -> set[Node]:
        """Those of the files that the process has made."""
        return {node for node, file in self._of_node.items() if file.is_own}

    def start(self, pid: int) -> None:
        proc = self.directory_at("/proc")
        own = self.directory_at(f"/proc/{pid}")
        proc.flags, own.flags, own.path = layout.KNOWN_PROC, layout.KNOWN_PROCESS, None
        self.see(Place(proc, "self"), stat.S_IFLNK).text = str(pid)

    def directory_at(self, path: str) -> File:
        """From the machine's root."""
        root, self.root = self.root, self.top
        place = self.locate(self.top, f"{path}/.", follows=True, exists=True)
        self.root = root
        return place.directory if place else self.top

    def path_of(self, file: File) -> str:
        """From the machine's root, as it is now."""
        names: list[str] = []
        while file.place and len(names) < layout.PAGE:
            names.append(file.place.name)
            file = file.place.directory
        return "/" + "/".join(filter(None, reversed(names)))

    def locate(
        self, base: File, path: str, follows: bool, exists: bool, links: int = 0
    ) -> Place | None:
        """Where the last component lies. `exists` says that all the directories on the way do.

        None if the lookup ends on the way, or leads to what the model makes up.
        """
        directory = self.root if path.startswith("/") else base
        *way, last = [name for name in path.split("/") if name] or ["."]
        for name in way:
            place = self._step(directory, name, True, exists, links)
            if not place or not (found := self._as_directory(place, exists)):
                return None
            directory = found
        return self._step(directory, last, follows or path.endswith("/"), exists, links)

    def _step(
        self, directory: File, name: str, follows: bool, exists: bool, links: int
    ) -> Place | None:
        if name in (".", ".."):
            goes_up = name == ".." and directory is not self.root and directory.place
            return Place(
                directory.place.directory if goes_up and directory.place else directory, "."
            )
        if directory.flags & layout.KNOWN_PROCESS and name in _MADE_UP:
            leads_to = {"cwd": self.path_of(self.directory), "root": "/", "exe": self.program}.get(
                name
            )
            return (
                self.locate(self.top, leads_to, True, exists, links + 1)
                if follows and leads_to
                else None
            )
        if directory.flags & layout.KNOWN_PROC and name == "thread-self":
            return None
        place = Place(directory, name)
        if follows and name not in directory.present:
            self._consult_survey(place, exists)
        link = place.file
        if not follows or not link or link.type != stat.S_IFLNK:
            return place
        if link.text is None or TARGET in link.present:
            return Place(link, TARGET)
        return (
            self.locate(directory, link.text, True, exists, links + 1)
            if links < _LINK_LIMIT
            else None
        )

    def _consult_survey(self, place: Place, exists: bool) -> None:
        """For a link. One that is newer than the recording may not have been there yet."""
        surveyed = self._survey.files.get(self._original_path(place) or "")
        if (
            surveyed
            and surveyed.link
            and (exists or not surveyed.is_new)
            and not place.directory.listed_at
        ):
            self.see(place, stat.S_IFLNK)

    def _as_directory(self, place: Place, exists: bool) -> File | None:
        file = place.file
        if file and file.type == stat.S_IFDIR and not (exists and file.is_assumed):
            return file
        if exists or (file and not file.type):
            return self.see(place, stat.S_IFDIR)
        if place.name in place.directory.present:
            return None
        surveyed = self._survey.files.get(self._original_path(place) or "")
        if place.directory.listed_at or (
            surveyed and not stat.S_ISDIR(read_status(surveyed.status).mode)
        ):
            return None
        file = self.see(place, stat.S_IFDIR)
        file.is_assumed = True
        return file

    @staticmethod
    def _original_path(place: Place) -> str | None:
        path = place.directory.path
        return posixpath.join(path, place.name) if path and place.name else None

    def _set(self, place: Place, file: File | int) -> None:
        place.directory.present[place.name] = Version(self.time, file)
        if isinstance(file, File):
            file.place = place

    def _note_sighting(self, place: Place, file: File | int) -> None:
        directory = self.path_of(place.directory)
        is_own = file.is_own if isinstance(file, File) else file != MISSING
        if place.name and not is_own and not _OF_PROCESS.match(f"{directory}/{place.name}"):
            found = file if isinstance(file, File) else None
            self.sightings.append((directory, place.name, self.time, found))

    def observe(self, place: Place, file: File | int) -> None:
        """If the name was something else, another process has changed it since it was last seen."""
        directory, name = place
        if name == ".":
            return
        seen = directory.present.get(name)
        if not seen or seen.file != file:
            self._note_sighting(place, file)
        if not seen and directory.listed_at:
            seen = Version(directory.listed_at, MISSING)
            directory.versions[name] = [Version(0, MISSING)]
        if not seen or (
            isinstance(seen.file, File) and seen.file.is_assumed and seen.file is not file
        ):
            directory.versions[name] = [Version(0, file)]
        elif seen.file != file:
            directory.versions[name].append(Version(max(seen.since + 1, self.last_input), file))
        self._set(place, file)

    def see(
        self, place: Place, kind: int = 0, node: Node | None = None, status: bytes = b""
    ) -> File:
        """The name exists. What is given adds to what is known, unless that was another file."""
        file = place.file
        if not file or (place.name != "." and not _could_be(file, kind, node, status)):
            is_shared = node and kind != stat.S_IFDIR and node in self._of_node
            file = (
                self._of_node[node]
                if node and is_shared
                else File(kind, self._original_path(place))
            )
        surveyed = self._survey.files.get(file.path or "")
        file.type = (
            kind or file.type or (stat.S_IFMT(read_status(surveyed.status).mode) if surveyed else 0)
        )
        if file.type == stat.S_IFLNK and file.text is None and surveyed:
            file.text = surveyed.link
        file.status, file.is_assumed = file.status or status, False
        if node and not file.node and file.type != stat.S_IFLNK:
            file.node = node
            self._of_node[node] = file
        self.observe(place, file)
        return file

    def replace(self, place: Place, kind: int) -> File:
        """Another process has put a new file of the same type in its place."""
        self.observe(place, file := File(kind))
        return file

    def put(self, place: Place, file: File | int) -> None:
        """The process itself has changed the name. What it did not know was missing until then."""
        seen = place.directory.present.get(place.name)
        if not seen or (isinstance(seen.file, File) and seen.file.is_assumed):
            self.observe(place, MISSING)
        elif seen.since < self.time:
            self._note_sighting(place, seen.file)
        self._set(place, file)

    def make(self, place: Place, kind: int, node: Node | None = None) -> File:
        """The process has made a new file."""
        self.observe(place, MISSING)
        self._note_sighting(place, MISSING)
        file = File(
            kind, node=node, is_own=True, listed_at=self.time if kind == stat.S_IFDIR else 0
        )
        self.put(place, file)
        place.directory.versions[place.name].append(Version(self.time, file, is_own=True))
        if node:
            self._of_node[node] = file
        return file

    def finish_listing(self, directory: File, names: set[str], began: int) -> None:
        for name, seen in list(directory.present.items()):
            if name not in names and seen.since < began:
                self.observe(Place(directory, name), MISSING)
        directory.listed_at = self.time


def _could_be(file: File, kind: int, node: Node | None, status: bytes) -> bool:
    if kind and file.type and kind != file.type:
        return False
    if file.type in (stat.S_IFDIR, stat.S_IFLNK):
        return not (status and file.status) or file.status[:16] == status[:16]
    return not (node and file.node) or node is file.node
