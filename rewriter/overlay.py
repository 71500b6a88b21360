"""Overlays: rewrites that a runtime lays over the original file's mapping, cached by content.

Commands import this on every start, so the libraries that a rewrite needs load only on a miss.
"""

import functools
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from rewriter._files import read_input
from rewriter.errors import FileAccessError, RewriteError
from rewriter.output.regions import Overlay, Region, RegionKind, load_overlay

__all__ = ["Overlay", "Region", "RegionKind", "cached_overlay", "cached_overlays", "is_cached"]

_Request = (
    tuple[Path, bool, bool] | tuple[Path, bool, bool, bool] | tuple[Path, bool, bool, bool, bool]
)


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
    requests: Sequence[_Request],
    *,
    cache: Path,
    progress: Callable[[Path], None] | None = None,
    advanced: Callable[[Path, float], None] | None = None,
) -> list[Overlay | RewriteError]:
    """One result for each (binary, syscalls, edges), with the misses rewritten in parallel.

    A fourth item asks for checks on loads and stores, and a fifth is private.
    `progress` is called with each binary as its rewrite starts. `advanced` is called in the process
    that rewrites it, with how much is done: 1 once it is in the cache.
    """
    results: dict[int, Overlay | RewriteError] = {}
    misses: dict[Path, list[int]] = {}
    for index, request in enumerate(requests):
        try:
            path = cache / _entry_name(*request)
        except RewriteError as error:
            results[index] = error
            continue
        if overlay := load_overlay(path):
            results[index] = overlay
        else:
            misses.setdefault(path, []).append(index)

    if misses:
        from rewriter._parallel import run_each
        from rewriter.instrumenting import _build_overlay

        jobs = [
            (requests[at[0]][0], path, advanced, *requests[at[0]][1:])
            for path, at in misses.items()
        ]
        outcomes = run_each(_build_overlay, jobs, progress)
        for (path, at), error_or_none in zip(misses.items(), outcomes, strict=True):
            binary = requests[at[0]][0]
            result = (
                error_or_none or load_overlay(path) or FileAccessError(binary, f"{path} vanished")
            )
            results.update(dict.fromkeys(at, result))
    return [results[index] for index in range(len(requests))]


def is_cached(request: _Request, cache: Path) -> bool:
    return (cache / _entry_name(*request)).exists()


def _entry_name(
    binary: Path, syscalls: bool, edges: bool, accesses: bool = False, marks: bool = False
) -> str:
    digest = hashlib.sha256(_rewriter_digest() + bytes((syscalls, edges, accesses, marks)))
    digest.update(read_input(binary))
    return f"{digest.hexdigest()[:40]}.overlay"


@functools.cache
def _rewriter_digest() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()
