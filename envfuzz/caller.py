"""The working directory and the environment. Only `cli` and `api` read them from the process."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Caller:
    directory: Path
    environment: Mapping[str, str]

    def absolute(self, path: str | Path) -> Path:
        return Path(os.path.normpath(self.directory / path))

    @property
    def search_path(self) -> str:
        return self.environment.get("PATH", os.defpath)

    def which(self, command: str) -> str | None:
        return shutil.which(command, path=self.search_path)

    def user_folder(self, variable: str, default: str) -> Path:
        """Ours in one of the XDG base directories. A container's user may have no home."""
        home = self.environment.get("HOME") or os.path.expanduser("~").replace("~", "/nonexistent")
        return self.absolute(self.environment.get(variable) or Path(home, default)) / "envfuzz"

    @property
    def debug_folders(self) -> list[Path]:
        given = self.environment.get("ENVFUZZ_DEBUG_DIRS", "").split(":")
        return [*map(self.absolute, filter(None, given)), Path("/usr/lib/debug")]


def python_caller() -> Caller:
    """Unlike getcwd, the link can be read after the directory has been removed."""
    return Caller(Path("/proc/self/cwd").readlink(), dict(os.environ))


def shell_caller() -> Caller:
    """With the environment that the process was started with. Python adds LC_CTYPE to its own."""
    entries = map(os.fsdecode, Path("/proc/self/environ").read_bytes().split(b"\0"))
    pairs = (entry.partition("=") for entry in entries)
    given = {name: value for name, equals, value in pairs if name and equals}
    return Caller(python_caller().directory, given)
