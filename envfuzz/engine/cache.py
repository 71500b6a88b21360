"""The folder that keeps the results of rewriting and analysing binaries between commands."""

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log
from envfuzz.store.out import write_whole

_DIGEST_SIZE = 32


def cache_folder(caller: Caller) -> Path:
    return _usable(caller.user_folder("XDG_CACHE_HOME", ".cache"))


@functools.cache
def _usable(folder: Path) -> Path:
    """The folder itself, or a temporary one if it cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        log.warning(
            f"cannot write to the cache {folder}: {error.strerror}. Binaries are rewritten for "
            "each command until XDG_CACHE_HOME names a folder that can be written"
        )
        folder = Path(tempfile.mkdtemp(prefix="envfuzz-cache-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def cached(caller: Caller, name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns. An entry that is damaged is made again."""
    path = cache_folder(caller) / name
    stored = path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""
    if stored[:_DIGEST_SIZE] == _digest(name, data := stored[_DIGEST_SIZE:]):
        return data
    data = make()
    with contextlib.suppress(EnvfuzzError):
        write_whole(path, _digest(name, data) + data)
    return data


def _digest(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest()
