"""The out/ folder."""

import fcntl
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.messages import log

RECORDING = "RECORD.pcap.gz"
FINDING_KINDS = ("crash", "abort", "hang")


@dataclass(frozen=True)
class Out:
    path: Path

    @property
    def recording(self) -> Path:
        """Under its usual name, or the one that `record --pcap` gave it."""
        found = [self.path / RECORDING, *sorted(self.path.glob("*.pcap.gz"))]
        try:
            return next(path for path in found if path.is_file())
        except StopIteration:
            raise BadFileError(
                f"there is no recording in {self.path}: make one with env-fuzz record -- PROGRAM"
            ) from None

    @property
    def stats(self) -> Path:
        return self.path / "stats.json"

    @property
    def timeline(self) -> Path:
        return self.path / "timeline.csv"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """For whoever changes the queue and the findings. The lock goes when its process does."""
        fd = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise EnvfuzzError(
                    f"a campaign is running in {self.path}: stop it first, or use another --out"
                ) from None
            yield
        finally:
            os.close(fd)

    def findings(self, kind: str) -> list[Path]:
        return sorted((self.path / kind).glob("*.patch"))

    def queue(self) -> list[Path]:
        return sorted((self.path / "queue").glob("m*/*.patch"))

    def make_folders(self) -> None:
        for name in (*FINDING_KINDS, "queue"):
            (self.path / name).mkdir(exist_ok=True)

    def reset(self) -> None:
        """Forgets the queue and the findings."""
        assert self.recording
        with self.locked():
            for name in (*FINDING_KINDS, "queue"):
                if (self.path / name).exists():
                    shutil.rmtree(self.path / name)
            self.stats.unlink(missing_ok=True)
            self.timeline.unlink(missing_ok=True)
            self.make_folders()

    def remove_leftovers(self) -> None:
        """Of writes that a kill cut short. Only with the lock held."""
        for pattern in (".stats.json.*", "*/.*.patch.*", "queue/*/.*.patch.*"):
            for path in self.path.glob(pattern):
                path.unlink(missing_ok=True)

    def check_replaceable(self) -> None:
        """`replaced` will move the folder aside, which must not happen to just any folder."""
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise EnvfuzzError(f"{self.path} is a file: choose another folder with --out")
        if Path.cwd().is_relative_to(self.path.resolve()):
            raise EnvfuzzError(f"{self.path} holds the working directory: choose another --out")
        with self.locked():
            pass

    @contextmanager
    def replaced(self) -> Iterator["Out"]:
        """A new folder to fill. Only once that has succeeded does an earlier one move aside."""
        path = Path(os.path.abspath(self.path))
        fresh = Out(Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent)))
        try:
            fresh.make_folders()
            yield fresh
            if path.is_symlink() or (path.exists() and any(path.iterdir())):
                names = (f"{path.name}.bak" + (f".{n}" if n else "") for n in itertools.count())
                aside = next(p for p in map(path.with_name, names) if not os.path.lexists(p))
                path.rename(aside)
                log.info(f"the earlier {path.name} is now {aside.name}")
            fresh.path.rename(path)
        except BaseException:
            shutil.rmtree(fresh.path, ignore_errors=True)
            raise


def write_whole(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise EnvfuzzError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
