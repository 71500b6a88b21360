"""The environment that this process was started with."""

import os
from pathlib import Path


def given_environment() -> dict[str, str]:
    """`os.environ` is not quite that: Python adds LC_CTYPE to it."""
    entries = map(os.fsdecode, Path("/proc/self/environ").read_bytes().split(b"\0"))
    pairs = (entry.partition("=") for entry in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def user_folder(variable: str, default: str) -> Path:
    """Ours in one of the XDG base directories. A container's user may have no home."""
    home = os.path.expanduser("~")
    base = os.environ.get(variable) or Path(home if home != "~" else "/nonexistent", default)
    return Path(os.path.abspath(base), "envfuzz")
