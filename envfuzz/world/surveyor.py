"""Reading this machine's file system into a survey. No mutated run has a say in what is read."""

import glob
import itertools
import os
import posixpath
import stat
from collections.abc import Iterable
from pathlib import Path

from envfuzz.engine.tables import Tables
from envfuzz.errors import EnvfuzzError
from envfuzz.store.survey import Survey, SurveyedFile
from envfuzz.world.channels import read_status
from envfuzz.world.checkout import IN_PLACE, Checkout
from envfuzz.world.status import packed_status
from rewriter import RewriteError
from rewriter.elf.image import DT_NEEDED, Image

INCLUDED_BYTES = 1 << 30
INCLUDED_FILES = 200_000
NEVER = 2**63
"""As the beginning of a recording: no file counts as made during it."""

_LINK_LIMIT = 40
# A larger directory is left unlisted, and of one with more than the second only names are kept.
_LISTED_NAMES, _DESCRIBED_NAMES = 20_000, 200
_LISTED_DIRECTORIES = 2000
_KERNEL_FOLDERS = ("/proc", "/sys")
_LIBRARY_FOLDERS = ("/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")


class Surveyor:
    """What the survey has already is kept, so the earliest look at a file counts."""

    def __init__(self, survey: Survey, began: int, checkout: Checkout = IN_PLACE) -> None:
        """`began` is when the recording did, in nanoseconds of the real-time clock."""
        self.survey, self._began, self._location = survey, began, checkout.location
        self._unlisted: set[str] = set()

    def add_standard(self, tables: Tables) -> None:
        for action, pattern in tables.included:
            for path in glob.glob(pattern):
                if action == "copy":
                    self.copy(path)
                elif action == "list" and (found := self.resolve(path)):
                    self.list(found)
                elif action == "empty" and (found := self.resolve(path)):
                    self.survey.listings.setdefault(found, {})

    def resolve(self, path: str, root: str = "/") -> str | None:
        """The path without links, or None if it leads nowhere. Notes all that is on the way."""
        here, pending, links = root, path.split("/")[::-1], 0
        while pending and links <= _LINK_LIMIT:
            name = pending.pop()
            if name in ("", ".", ".."):
                here = posixpath.dirname(here) if name == ".." and here != root else here
                continue
            if here == "/proc" and (name.endswith("self") or name.isdigit()):
                return None
            self._describe(here)
            if not here.startswith(_KERNEL_FOLDERS):
                self.list(here)
            if not (file := self._describe(posixpath.join(here, name))):
                return None
            if file.link:
                here, links = root if file.link.startswith("/") else here, links + 1
                pending += file.link.split("/")[::-1]
            else:
                here = posixpath.join(here, name)
        return None if pending else here

    def list(self, directory: str, is_wanted: bool = False) -> None:
        listings = self.survey.listings
        if directory in listings or (
            not is_wanted and (directory in self._unlisted or len(listings) >= _LISTED_DIRECTORIES)
        ):
            return
        self._unlisted.add(directory)
        limit = INCLUDED_FILES if is_wanted else _LISTED_NAMES
        try:
            with os.scandir(self._location(directory)) as scan:
                entries = [*itertools.islice(scan, limit + 1)]
        except OSError:
            return
        if len(entries) > limit:
            return
        self._describe(directory)
        listing = listings[directory] = {}
        for entry in entries:
            if kind := _type_of(entry):
                listing[entry.name] = kind
            is_described = is_wanted or not kind or len(entries) <= _DESCRIBED_NAMES
            if is_described and (file := self._describe(posixpath.join(directory, entry.name))):
                listing[entry.name] = stat.S_IFMT(read_status(file.status).mode)

    def copy(self, path: str) -> None:
        """With the libraries that it needs, if it is an ELF file."""
        if not (found := self.resolve(path)) or (file := self.survey.files[found]).digest:
            return
        try:
            location = Path(self._location(found))
            if not location.is_file() or location.stat().st_size > INCLUDED_BYTES:
                return
            content = location.read_bytes()
        except OSError:
            return
        self.survey.files[found] = file._replace(digest=self.survey.add_content(content))
        for name in _needed_by(found, content):
            for folder in (posixpath.dirname(found), *_LIBRARY_FOLDERS):
                if os.path.exists(self._location(library := posixpath.join(folder, name))):
                    self.copy(library)
                    break

    def include(self, folders: Iterable[Path], excluded: Path) -> None:
        """Everything below these, apart from the one that is excluded."""
        paths, size = [], 0
        for folder in folders:
            if not folder.exists():
                raise EnvfuzzError(f"cannot include {folder}: there is no such file or directory")
            paths.append(str(folder))
            for parent, directories, files in os.walk(folder):
                directories[:] = [name for name in directories if Path(parent, name) != excluded]
                paths += (below := [posixpath.join(parent, name) for name in directories + files])
                size += sum(os.path.getsize(path) for path in below if os.path.isfile(path))
                if size > INCLUDED_BYTES or len(paths) > INCLUDED_FILES:
                    raise EnvfuzzError(
                        f"cannot include {folder}: the limit is {INCLUDED_BYTES >> 30} GB in "
                        f"{INCLUDED_FILES:,} files. Name the folders that the program needs"
                    )
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        """A file's content, or a directory's listing."""
        if (found := self.resolve(path)) and os.path.isdir(self._location(found)):
            self.list(found, is_wanted=True)
        elif found:
            self.copy(found)
        elif parent := self.resolve(posixpath.dirname(path)):
            self.list(parent, is_wanted=True)

    def grow(self, path: str) -> bool:
        """Adds what a run lacked, if anything. True if the machine had more to say of it."""
        survey = self.survey
        before = len(survey.files), len(survey.listings), survey.files.get(path)
        if path:
            self.add(path)
        return before != (len(survey.files), len(survey.listings), survey.files.get(path))

    def add_new_names(self) -> None:
        """Those that the listed directories have gained since."""
        listings = self.survey.listings
        for directory in [each for each in listings if not each.startswith(_KERNEL_FOLDERS)]:
            if old := listings[directory]:
                del listings[directory]
                self.list(directory)
                listings[directory] = listings.get(directory, {}) | old

    def _describe(self, path: str) -> SurveyedFile | None:
        if path not in self.survey.files:
            try:
                status = os.lstat(self._location(path))
                link = os.readlink(self._location(path)) if stat.S_ISLNK(status.st_mode) else None
            except (OSError, ValueError):
                return None
            is_new = status.st_ctime_ns >= self._began and not path.startswith(_KERNEL_FOLDERS)
            self.survey.files[path] = SurveyedFile(packed_status(status), is_new, link)
        return self.survey.files[path]


def _type_of(entry: os.DirEntry[str]) -> int:
    """0 if it takes a further call to tell."""
    if entry.is_symlink():
        return stat.S_IFLNK
    return stat.S_IFDIR if entry.is_dir() else stat.S_IFREG if entry.is_file() else 0


def _needed_by(path: str, content: bytes) -> Iterable[str]:
    """The C library and its loader are left out, since the program has those already."""
    try:
        names = Image(Path(path), content).strings(DT_NEEDED)
    except RewriteError:
        return []
    return [name for name in names if not name.startswith(("libc.so", "ld-linux"))]
