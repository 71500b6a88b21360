"""What a recording says of itself: its command, and the ELF files that it needs."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from envfuzz.errors import BadFileError
from envfuzz.messages import log

PACKED_FOLDER = "binaries"


@dataclass(frozen=True)
class Binary:
    path: str
    sha256: str
    hooked: bool
    """Its syscall sites were patched when it was recorded."""
    packed: Path | None = None
    """The copy that `pack` made. The manifest does not store this."""
    moved: Path | None = None
    """Where it is in another checkout. Nor does it store this."""

    @property
    def location(self) -> Path:
        """Where to read it on this machine. `path` is only its name in the recording."""
        return self.packed or self.moved or Path(self.path)

    def place_in(self, out: Path) -> Path:
        """Where `pack` puts it. The copies mirror the recorded paths, like a sysroot."""
        return out / PACKED_FOLDER / os.path.normpath(f"/{self.path}").lstrip("/")

    def open(self) -> int:
        """A read-only descriptor of the very file that was recorded."""
        try:
            with self.location.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == self.sha256:
                    return os.dup(file.fileno())
        except OSError as error:
            raise BadFileError(f"the recording needs {self.location}: {error.strerror}") from None
        if self.packed:
            raise BadFileError(f"{self.packed} is not the file that was recorded: pack again")
        raise BadFileError(f"{self.path} has changed since it was recorded: record again")

    def content(self) -> bytes:
        with open(self.open(), "rb") as file:
            file.seek(0)
            return file.read()


def identify(path: str, hooked: bool, location: str | None = None) -> Binary:
    try:
        with open(location or path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return Binary(path, digest, hooked, Path(location) if location else None)
    except OSError as error:
        log.warning(f"replay will need {path}, which cannot be read now: {error.strerror}")
        return Binary(path, "", hooked)


@dataclass(frozen=True)
class Manifest:
    identity: str
    command: list[str]
    binaries: list[Binary]
    process_count: int
    follow: str
    """What `record --fork` was given, or "all"."""
