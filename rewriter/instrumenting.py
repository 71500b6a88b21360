"""The built-in passes in one call, for one file or for many."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from rewriter._files import read_input
from rewriter._parallel import run_each
from rewriter.elf.image import Image
from rewriter.elf.marker import read_marker
from rewriter.errors import FileAccessError, RewriteError
from rewriter.output.overlay import write_adoption
from rewriter.passes.accesses import check_accesses
from rewriter.passes.compares import find_logged_comparisons
from rewriter.passes.edges import count_edges
from rewriter.passes.marks import mark_blocks
from rewriter.passes.preemptions import find_preemption_sites
from rewriter.passes.syscalls import hook_syscalls
from rewriter.report import Report
from rewriter.rewrite import Progress, Rewrite


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Searching a rewrite's millions of objects for cycles would be a sixth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def instrument(
    binary: Path,
    output: Path,
    *,
    syscalls: bool,
    edges: bool,
    needed: Sequence[str] = (),
    progress: Progress | None = None,
) -> Report:
    """Write a standalone copy of `binary` with hooked syscalls, edge counters or both.

    `needed` names further libraries for the loader to load with it.
    """
    with _collector_paused():
        return _apply(binary, syscalls, edges, progress).write(output, needed=needed)


def instrument_many(
    files: Sequence[tuple[Path, Path]],
    *,
    syscalls: bool,
    edges: bool,
    started: Callable[[Path], None] | None = None,
) -> list[Report | RewriteError]:
    """`instrument` each (binary, output) in parallel; `started` is told as each one begins."""
    return run_each(partial(instrument, syscalls=syscalls, edges=edges), files, started)


def _apply(
    binary: Path, syscalls: bool, edges: bool, progress: Progress | None, accesses: bool = False
) -> Rewrite:
    rewrite = Rewrite(binary, progress=progress)
    if edges:
        count_edges(rewrite)
    if accesses:
        check_accesses(rewrite)
    if syscalls:
        hook_syscalls(rewrite)
    return rewrite


def _build_overlay(
    binary: Path,
    output: Path,
    advanced: Callable[[Path, float], None] | None,
    syscalls: bool,
    edges: bool,
    accesses: bool = False,
    marks: bool = False,
) -> None:
    image = Image(binary, read_input(binary)).checked()
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"creating {output.parent} failed: {error.strerror}"
        raise FileAccessError(binary, cause) from error
    if marker := read_marker(image):
        write_adoption(image, marker, output)
    else:
        with _collector_paused():
            progress = partial(advanced, binary) if advanced else None
            rewrite = _apply(binary, syscalls and not marks, edges, progress, accesses)
            table = mark_blocks(rewrite) if marks else b""
            if syscalls and marks:
                hook_syscalls(rewrite)
            comparisons = find_logged_comparisons(rewrite) if edges else np.zeros(0, np.int64)
            rewrite._write_overlay(output, comparisons, table, find_preemption_sites(rewrite))
    if advanced:
        advanced(binary, 1)
