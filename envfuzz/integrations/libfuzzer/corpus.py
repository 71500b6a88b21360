"""Corpus folders: raw files, of which new ones are named by their SHA-1."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from envfuzz.integrations.libfuzzer.flags import INPUT_LIMIT
from envfuzz.store.out import write_whole

_SHORTEST_DEFAULT_LIMIT = 4096


def sha1(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


class Corpus:
    """What the folders hold, without repeats. What is added goes to the first of them."""

    def __init__(
        self, folders: Sequence[Path], max_len: int, scratch: Path, more: Sequence[Path] = ()
    ) -> None:
        self._target = folders[0] if folders else scratch
        self._scratch = scratch
        listed = [files_by_size([folder]) for folder in folders]
        self.counts = dict(zip(folders, map(len, listed), strict=True))
        self._listed = {path for own in listed[:1] for _, path in own}
        self._held: set[str] = set()
        self.seeds: list[Path] = []
        """None is empty or longer than `max_len`. Those of the first folder come first."""
        self.own_count = 0
        """How many of the seeds are from the first folder."""
        self.added: list[Path] = []
        for group in (listed[:1], [*listed[1:], [(0, str(path)) for path in more]]):
            self.own_count = len(self.seeds)
            for _, path in sorted(each for own in group for each in own):
                self._take(Path(path), max_len)
        longest = max((path.stat().st_size for path in self.seeds), default=0)
        self.max_len = max_len or min(max(longest, _SHORTEST_DEFAULT_LIMIT), INPUT_LIMIT)

    def _take(self, path: Path, max_len: int) -> None:
        whole = path.read_bytes()
        data = whole[: max_len or None]
        if data and (name := sha1(data)) not in self._held:
            self._held.add(name)
            self.seeds.append(path.absolute() if data == whole else self.stash(data))

    def reload(self) -> list[Path]:
        """What other processes have added to the first folder. It joins the seeds."""
        count, listed = len(self.seeds), {path for _, path in files_by_size([self._target])}
        for path in sorted(listed - self._listed) if self._target != self._scratch else ():
            with contextlib.suppress(FileNotFoundError):
                if not Path(path).name.startswith("."):
                    self._take(Path(path), self.max_len)
        self._listed = listed
        return self.seeds[count:]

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


def files_by_size(folders: Sequence[Path]) -> list[tuple[int, str]]:
    """As libFuzzer does, this leaves out folders such as .git."""
    found = []
    for parent, inner, names in (step for f in folders for step in os.walk(f, followlinks=True)):
        inner[:] = [name for name in inner if not name.startswith(".")]
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISREG((status := os.stat(path)).st_mode):
                    found.append((status.st_size, path))
    return sorted(found)
