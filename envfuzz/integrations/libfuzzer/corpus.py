"""Corpus folders: raw files, of which new ones are named by their SHA-1."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from envfuzz.integrations.libfuzzer.flags import INPUT_LIMIT
from envfuzz.store.out import write_whole

_SHORTEST_DEFAULT_LIMIT = 4096


def sha1(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


class Corpus:
    """What the folders hold, without repeats. What is added goes to the first of them."""

    def __init__(self, folders: Sequence[Path], max_len: int, scratch: Path) -> None:
        self._target = folders[0] if folders else scratch
        self._scratch = scratch
        self.counts = {folder: len(list(_files(folder))) for folder in folders}
        self._held: set[str] = set()
        self.seeds: list[Path] = []
        """None is empty or longer than `max_len`. Those of the first folder come first."""
        self.own_count = 0
        """How many of the seeds are from the first folder."""
        self.added: list[Path] = []
        for group in (folders[:1], folders[1:]):
            self.own_count = len(self.seeds)
            found = [path for folder in group for path in _files(folder)]
            for path in sorted(found, key=lambda path: (path.stat().st_size, path)):
                self._take(path, max_len)
        longest = max((path.stat().st_size for path in self.seeds), default=0)
        self.max_len = max_len or min(max(longest, _SHORTEST_DEFAULT_LIMIT), INPUT_LIMIT)

    def _take(self, path: Path, max_len: int) -> None:
        whole = path.read_bytes()
        data = whole[: max_len or None]
        if data and (name := sha1(data)) not in self._held:
            self._held.add(name)
            self.seeds.append(path.absolute() if data == whole else self.stash(data))

    def stash(self, data: bytes) -> Path:
        """A file with this content, outside the corpus."""
        path = self._scratch / sha1(data)
        write_whole(path, data)
        return path

    def forget_later_folders(self) -> None:
        """From now on, what only they hold counts as new."""
        self._held = {sha1(path.read_bytes()) for path in self.seeds[: self.own_count]}

    def add(self, data: bytes) -> None:
        if data and (name := sha1(data)) not in self._held:
            self._held.add(name)
            write_whole(self._target / name, data)
            self.added.append(self._target.absolute() / name)


def _files(folder: Path) -> Iterator[Path]:
    """As libFuzzer does, this leaves out folders such as .git."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from filter(Path.is_file, (Path(parent, name) for name in names))
