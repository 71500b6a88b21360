"""Overlays: rewrites that a runtime lays over the original file's mapping, cached by content.

Commands import this on every start, so the libraries that a rewrite needs load only on a miss.
"""

import enum
import functools
import hashlib
import struct
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from rewriter._files import read_input
from rewriter.errors import FileAccessError, RewriteError

__all__ = ["Overlay", "Region", "RegionKind", "cached_overlay", "cached_overlays"]

_REGION = struct.Struct("<5Q")
# The number of regions. A SHA-256 of the entry's name and all its other bytes follows.
_COUNT = struct.Struct("<Q")
_DIGEST_SIZE = 32


class RegionKind(enum.IntEnum):
    TEXT = 1
    """A patched copy of original pages, to map r-x over them."""
    CODE = 2
    """Trampolines, to map r-x."""
    DATA = 3
    """Zeroed writable memory."""
    COUNTERS = 4
    """Zeroed writable memory with pages to itself: `size` 8-bit hit counters."""
    HOOK_SLOT = 5
    """8 writable bytes that take the address of a syscall handler."""
    TRAPS = 6
    """Not mapped: sorted int64 pairs, the address of an int3 and the address to continue at."""


@dataclass(frozen=True)
class Region:
    kind: RegionKind
    address: int
    """The link-time address."""
    size: int
    offset: int
    """Where its bytes are in the overlay file, if it has any."""
    source_offset: int
    """For TEXT, where the pages are in the original file."""


@dataclass(frozen=True)
class Overlay:
    path: Path
    regions: tuple[Region, ...]


def cached_overlay(binary: Path, *, syscalls: bool, edges: bool, cache: Path) -> Overlay:
    """The overlay for `binary`, which is rewritten unless `cache` holds it already.

    A standalone output of the rewriter is not patched again: its overlay names only the
    counters, hook slot and traps that it has.
    """
    (result,) = cached_overlays([(binary, syscalls, edges)], cache=cache)
    if isinstance(result, RewriteError):
        raise result
    return result


def cached_overlays(
    requests: Sequence[tuple[Path, bool, bool] | tuple[Path, bool, bool, bool]],
    *,
    cache: Path,
    progress: Callable[[Path], None] | None = None,
) -> list[Overlay | RewriteError]:
    """One result for each (binary, syscalls, edges), with the misses rewritten in parallel.

    A fourth item asks for checks on loads and stores.
    `progress` is called with each binary as its rewrite starts.
    """
    results: dict[int, Overlay | RewriteError] = {}
    misses: dict[Path, list[int]] = {}
    for index, request in enumerate(requests):
        try:
            path = cache / _entry_name(*request)
        except RewriteError as error:
            results[index] = error
            continue
        if overlay := _load(path):
            results[index] = overlay
        else:
            misses.setdefault(path, []).append(index)

    if misses:
        from rewriter._parallel import run_each
        from rewriter.instrumenting import _build_overlay

        jobs = [(requests[at[0]][0], path, *requests[at[0]][1:]) for path, at in misses.items()]
        outcomes = run_each(_build_overlay, jobs, progress)
        for (binary, path, *_), error_or_none in zip(jobs, outcomes, strict=True):
            result = error_or_none or _load(path) or FileAccessError(binary, f"{path} vanished")
            results.update(dict.fromkeys(misses[path], result))
    return [results[index] for index in range(len(requests))]


def _entry_name(binary: Path, syscalls: bool, edges: bool, accesses: bool = False) -> str:
    digest = hashlib.sha256(_rewriter_digest() + bytes((syscalls, edges, accesses)))
    digest.update(read_input(binary))
    return f"{digest.hexdigest()[:40]}.overlay"


@functools.cache
def _rewriter_digest() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def _digest(path: Path, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(body)
    return digest.digest()


def _encode(path: Path, pages: bytes, regions: Sequence[Region]) -> bytes:
    table = b"".join(_REGION.pack(*astuple(region)) for region in regions)
    body = pages + table + _COUNT.pack(len(regions))
    return body + _digest(path, body)


def _load(path: Path) -> Overlay | None:
    """An entry that is missing or damaged is a miss: its bytes are code that will be run."""
    try:
        content = memoryview(read_input(path))
    except FileAccessError:
        return None
    body = content[:-_DIGEST_SIZE]
    if _digest(path, body) != content[-_DIGEST_SIZE:]:
        return None
    end = len(body) - _COUNT.size
    (count,) = _COUNT.unpack_from(body, end)
    rows = _REGION.iter_unpack(body[end - count * _REGION.size : end])
    return Overlay(path, tuple(Region(RegionKind(kind), *rest) for kind, *rest in rows))
