"""The out/ folder."""

import fcntl
import glob
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from envfuzz.errors import BadFileError, BusyError, EnvfuzzError
from envfuzz.messages import log

RECORDING = "RECORD.pcap.gz"
FINDING_KINDS = ("crash", "abort", "hang")

_SCRATCH_MARK = ".envfuzz-scratch"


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

    def added(self) -> list[Path]:
        """The recordings of `record --add`, in their order."""
        return sorted((self.path / "added").glob("[0-9]*.pcap.gz"), key=lambda p: (len(p.name), p))

    def next_added(self) -> Path:
        last = [int(path.name.partition(".")[0]) for path in self.added()[-1:]] or [1]
        return self.path / "added" / f"{last[0] + 1}.pcap.gz"

    @property
    def stats(self) -> Path:
        return self.path / "stats.json"

    @property
    def timeline(self) -> Path:
        return self.path / "timeline.csv"

    @property
    def verdicts(self) -> Path:
        return self.path / "verdicts"

    def locked(self) -> AbstractContextManager[None]:
        """For whoever changes the queue and the findings. The lock goes when its process does."""
        return self._flocked(self.path, fcntl.LOCK_EX, "a campaign is running in")

    def reading(self) -> AbstractContextManager[None]:
        """For whoever works on the findings. A campaign may run meanwhile, but they stay."""
        return self._flocked(self.recording, fcntl.LOCK_SH, "record or reset is replacing")

    @contextmanager
    def owned(self) -> Iterator[None]:
        """For whoever takes the findings away. A folder that is not there is nobody's."""
        with ExitStack() as stack:
            if self.path.is_dir():
                stack.enter_context(self.locked())
                for path in filter(Path.is_file, self.path.glob("*.pcap.gz")):
                    user = "another command is working in"
                    stack.enter_context(self._flocked(path, fcntl.LOCK_EX, user))
            yield

    @contextmanager
    def _flocked(self, path: Path, kind: int, user: str) -> Iterator[None]:
        fd = os.open(path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(fd, kind | fcntl.LOCK_NB)
                # Between the opening and the locking it may have been moved aside.
                is_ours = os.path.samestat(os.fstat(fd), path.stat())
            except BlockingIOError:
                is_ours = False
            if not is_ours:
                raise BusyError(f"{user} {self.path}: stop it first, or use another --out")
            yield
        finally:
            os.close(fd)

    def findings(self, kind: str) -> list[Path]:
        return sorted((self.path / kind).glob("*.patch"))

    def all_findings(self) -> list[Path]:
        return [path for kind in FINDING_KINDS for path in self.findings(kind)]

    def queue(self) -> list[Path]:
        return sorted((self.path / "queue").glob("m*/*.patch"))

    def make_folders(self) -> None:
        for name in (*FINDING_KINDS, "queue"):
            (self.path / name).mkdir(exist_ok=True)

    def reset(self) -> None:
        """Forgets the queue and the findings."""
        assert self.recording
        with self.owned():
            for name in (*FINDING_KINDS, "queue", self.verdicts.name):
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

    def check_replaceable(self, working_directory: Path, is_replaced: bool = True) -> None:
        """`replaced` will move the folder aside, which must not happen to just any folder."""
        if self.path.exists() and not self.path.is_dir():
            raise EnvfuzzError(f"{self.path} is a file: choose another folder with --out")
        if working_directory.is_relative_to(self.path.resolve()):
            raise EnvfuzzError(f"{self.path} holds the working directory: choose another --out")
        if is_replaced:
            with self.owned():
                pass

    @contextmanager
    def replaced(self) -> Iterator["Out"]:
        """A new folder to fill. Only once that has succeeded does an earlier one move aside."""
        path = Path(os.path.abspath(self.path))
        with scratch_folder(path.parent, f".{path.name}.new.") as scratch:
            fresh = Out(scratch / path.name)
            fresh.path.mkdir(0o700)
            fresh.make_folders()
            yield fresh
            try:
                with self.owned():
                    if path.is_symlink() or (path.exists() and any(path.iterdir())):
                        path.rename(aside := unused_name(path, ".bak"))
                        log.info(f"the earlier {path.name} is now {aside.name}")
                    fresh.path.rename(path)
            except BusyError as error:
                fresh.path.rename(aside := unused_name(path, ".new"))
                raise BusyError(f"{error}. The new recording is kept as {aside}") from None


def unused_name(path: Path, suffix: str) -> Path:
    """PATH.suffix, or else PATH.suffix.1 and so on."""
    names = (path.name + suffix + (f".{n}" if n else "") for n in itertools.count())
    return next(each for each in map(path.with_name, names) if not os.path.lexists(each))


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A temporary folder. Those of the same prefix whose commands were killed are removed."""
    for leftover in parent.glob(f"{glob.escape(prefix)}*"):
        with suppress(OSError, BusyError), Out(leftover).locked():
            if (leftover / _SCRATCH_MARK).exists():
                shutil.rmtree(leftover)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as name,
        Out(Path(name)).locked(),
    ):
        Path(name, _SCRATCH_MARK).touch()
        yield Path(name)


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
