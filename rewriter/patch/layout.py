"""Laying out pieces of machine code, and filling in the distances between them.

Each piece has a key. Pieces lie in the order of their keys, and then in the order of adding. A key
also names a place: that of the first piece whose key is no smaller.
"""

from dataclasses import dataclass

import numpy as np

from rewriter._arrays import Array, owners, ranges, unaligned, view
from rewriter.analysis.listing import Listing
from rewriter.patch.hooks import Codes
from rewriter.x86.assembly import RESUME
from rewriter.x86.relocate import JMP, JMP_SHORT, JUMP_SIZE, SHORT_JUMP_SIZE

NOWHERE = -1
ALWAYS = 16
"""Beside the condition codes."""

# The long forms of the jumps and then the short ones, 8 bytes apart.
_JUMPS = b"".join(
    opcode.ljust(8, b"\0")
    for opcode in (
        *(bytes((0x0F, 0x80 | condition)) for condition in range(ALWAYS)),
        bytes([JMP]),
        *(bytes([0x70 | condition]) for condition in range(ALWAYS)),
        bytes([JMP_SHORT]),
    )
)
_TO_SHORT_FORM = 8 * (ALWAYS + 1)
_PIECES_AT_ONCE = 1 << 18

Column = Array | int


@dataclass
class Places:
    """Each is so many bytes after the place of a key, or for NOWHERE an offset of the listing."""

    keys: Column
    offsets: Column = 0


class OutOfReachError(Exception):
    """A distance needs more than 32 bits."""


class _Table:
    def __init__(self, width: int) -> None:
        self._parts: list[tuple[Array, ...]] = [(np.zeros(0, np.int64),) * width]
        self.count = 0

    def add(self, *columns: Column) -> Array:
        """Returns the numbers of the new rows."""
        self._parts.append(np.broadcast_arrays(*columns))
        self.count += len(self._parts[-1][0])
        return np.arange(self.count - len(self._parts[-1][0]), self.count)

    def take(self) -> list[Array]:
        parts, self._parts = self._parts, []
        return [np.concatenate(column, dtype=np.int64) for column in zip(*parts, strict=True)]


class Layout:
    """Positions count from the start of the result, and offsets from that of the listing."""

    def __init__(self, listing: Listing, codes: Codes, address: int) -> None:
        """All of `codes` must be there already."""
        self._listing = listing
        self.shift = listing.address - address  # turns an offset into a position
        shapes = list(codes.shapes)
        self._pool = b"".join([listing.data, _JUMPS, *(shape.data for shape in shapes)])
        self._shape_of, self._first_target, self._targets = (
            np.array(column, np.int64)
            for column in (codes.shape, codes.first_target, codes.targets)
        )
        self._shape_sizes = np.array([len(shape.data) for shape in shapes], np.int64)
        self._shape_sources = len(self._pool) - np.cumsum(self._shape_sizes[::-1])[::-1]
        self._shape_fields = _Ragged([shape.fields for shape in shapes], 2)
        self._shape_steps = _Ragged([shape.steps for shape in shapes], 3)
        self._pieces = _Table(3)  # key, source in the pool, size
        self._fields = _Table(5)  # piece, offset in it, what it counts from, and its place
        self._jumps = _Table(3)  # piece, and its place
        self._steps = _Table(4)  # piece, offset in it, the offset that it stands for, depth

    def copy(self, keys: Array, at: Array) -> None:
        """Instructions that do not branch directly."""
        listing = self._listing
        sizes, fields = view(listing.length)[at], view(listing.displacement)[at]
        pieces = self._pieces.add(keys, at, sizes)
        self._steps.add(pieces, 0, at, 0)
        uses = np.flatnonzero(fields)
        self._fields.add(
            pieces[uses], fields[uses], sizes[uses], NOWHERE, listing.referents(at[uses])
        )

    def jump(
        self, keys: Array, to: Places, at: Array, condition: Column = ALWAYS, depth: int = 0
    ) -> None:
        """An unwinder takes each for the instruction `at`, with `depth` bytes pushed."""
        sizes = JUMP_SIZE + np.not_equal(condition, ALWAYS)
        pieces = self._pieces.add(keys, len(self._listing.data) + 8 * condition, sizes)
        self._jumps.add(pieces, to.keys, to.offsets)
        self._steps.add(pieces, 0, at, depth)

    def code(
        self, keys: Array, codes: Column, at: Array, resume: Places | None = None, depth: int = 0
    ) -> None:
        codes = np.broadcast_to(codes, keys.shape)
        shapes = self._shape_of[codes]
        pieces = self._pieces.add(keys, self._shape_sources[shapes], self._shape_sizes[shapes])
        each, (offsets, pcs, pushed) = self._shape_steps.of(shapes)
        self._steps.add(pieces[each], offsets, at[each] + offsets - pcs, depth + pushed)
        each, (offsets, ends) = self._shape_fields.of(shapes)
        targets = self._targets[ranges(self._first_target[codes], self._shape_fields.sizes[shapes])]
        to = Places(NOWHERE, targets - self._listing.address)
        if resume:
            resumes = targets == RESUME
            to.keys = np.where(resumes, np.broadcast_to(resume.keys, keys.shape)[each], NOWHERE)
            to.offsets = np.where(resumes, np.asarray(resume.offsets)[each], to.offsets)
        self._fields.add(pieces[each], offsets, ends, to.keys, to.offsets)

    def finish(self) -> bytearray:
        keys, sources, sizes = self._pieces.take()
        order = np.argsort(keys, kind="stable")
        self._keys, sources, sizes = keys[order], sources[order], sizes[order]
        self._rank = np.empty_like(order)
        self._rank[order] = np.arange(len(order))
        jumps, *places = self._jumps.take()
        jumps, to = self._rank[jumps], Places(*places)

        # Shortening jumps brings no two places further apart, so one pass is safe.
        self._starts = np.append(0, np.cumsum(sizes))
        distances = self.positions(to) - self._starts[jumps] - SHORT_JUMP_SIZE
        is_short = (to.keys != NOWHERE) & (distances >= -128) & (distances < 128)
        sources[jumps[is_short]] += _TO_SHORT_FORM
        sizes[jumps[is_short]] = SHORT_JUMP_SIZE
        self._starts = starts = np.append(0, np.cumsum(sizes))

        out, pool = bytearray(int(starts[-1])), view(self._pool)
        for first in range(0, len(sizes), _PIECES_AT_ONCE):
            some = slice(first, min(first + _PIECES_AT_ONCE, len(sizes)))
            view(out)[starts[first] : starts[some.stop]] = pool[ranges(sources[some], sizes[some])]
        ends = starts[jumps + 1]
        distances = self.positions(to) - ends
        view(out)[ends[is_short] - 1] = distances[is_short] & 0xFF
        store_distances(out, ends[~is_short] - 4, distances[~is_short])
        pieces, offsets, ends, *places = self._fields.take()
        firsts = starts[self._rank[pieces]]
        store_distances(out, firsts + offsets, self.positions(Places(*places)) - firsts - ends)
        return out

    def positions(self, places: Places) -> Array:
        """Once it is finished."""
        starts = self._starts[np.searchsorted(self._keys, places.keys)]
        return np.where(places.keys == NOWHERE, self.shift, starts) + places.offsets

    def origins(self) -> Array:
        """Rows of three: from this position on, the program counter plus this much is the
        original address, and this many bytes are pushed on the original stack."""
        pieces, offsets, at, depths = self._steps.take()
        positions = self._starts[self._rank[pieces]] + offsets
        order = np.argsort(positions, kind="stable")
        return np.stack([positions, at + self.shift - positions, depths], axis=1)[order]


def store_distances(data: bytearray, at: Array, distances: Array) -> None:
    if np.any(distances != distances.astype(np.int32)):
        raise OutOfReachError
    unaligned(data, "<i4")[at] = distances


class _Ragged:
    """For each shape, any number of rows."""

    def __init__(self, lists: list[tuple[tuple[int, ...], ...]], width: int) -> None:
        self.sizes = np.array([len(rows) for rows in lists], np.int64)
        self._firsts = np.cumsum(self.sizes) - self.sizes
        self._rows = np.array([row for rows in lists for row in rows], np.int64).reshape(-1, width)

    def of(self, shapes: Array) -> tuple[Array, Array]:
        """The rows of all these, as columns, and first which of the shapes each belongs to."""
        sizes = self.sizes[shapes]
        return owners(sizes), self._rows[ranges(self._firsts[shapes], sizes)].T
