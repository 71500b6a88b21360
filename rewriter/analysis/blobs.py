"""Code that a program carries as data, and may copy elsewhere to run, as V8 does its built-ins.

A jump from it to a trampoline would not survive the copy, so it is not treated as code at all.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rewriter.analysis.indirect import is_linker_stub
from rewriter.analysis.listing import Listing
from rewriter.elf.frames import Frames
from rewriter.x86.decode import CALL

_SMALLEST = 64 * 1024


def find_blobs(listing: Listing, frames: Frames, entries: set[int]) -> Iterator[range]:
    """Long stretches with no unwind entries, in a file that has them, and no calls in or out."""
    base = listing.address
    described = sorted((frame.start - base, frame.end - base) for frame in frames.frames)
    starts = {start for start, _ in described}
    for (_, low), (high, _) in pairwise(described):
        stretch = range(low, min(high, listing.size))
        if len(stretch) < _SMALLEST or not listing.range_at(low):
            continue
        if not any(at in stretch for at in entries) and not _is_linked(listing, stretch, starts):
            yield stretch


def _is_linked(listing: Listing, stretch: range, functions: set[int]) -> bool:
    sources = np.array(listing.branches, np.int64)
    ends = np.stack([sources, listing.targets(sources)], axis=1)
    for at, target in ends[((ends >= stretch.start) & (ends < stretch.stop)).any(axis=1)].tolist():
        if at in stretch:
            is_outward = target in functions or is_linker_stub(listing, target)
            if is_outward and listing.flow[at] == CALL:
                return True
        elif target in stretch and listing.function_at(at):
            return True
    return False
