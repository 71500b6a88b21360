"""The linear sweep over all of a file's code."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from rewriter._arrays import Array, unaligned, view
from rewriter.analysis.listing import Listing
from rewriter.x86.decode import DIRECT, JUMP_INDIRECT, Decoder
from rewriter.x86.encoding import MAX_LENGTH
from rewriter.x86.lengths import measure

_KIND_SIZE = 7


def sweep(listing: Listing, pieces: Sequence[tuple[int, int]]) -> list[int]:
    """Decodes each (start, stop). Returns the stops that an instruction runs past."""
    lengths, heads = measure(listing.data)
    is_common, starts = _walk(lengths.tobytes(), pieces)
    samples, kinds = _sample(listing, starts, lengths[starts], heads[starts])
    piece_of = np.searchsorted([start for start, _ in pieces], starts, "right") - 1
    is_common[piece_of[view(samples.length)[kinds] != lengths[starts]]] = False
    at, kinds = starts[is_common[piece_of]], kinds[is_common[piece_of]]
    for name in ("length", "flow", "effect", "displacement"):
        view(getattr(listing, name))[at] = view(getattr(samples, name))[kinds]
    flows = view(listing.flow)[at]
    for found, chosen in (
        (listing.branches, np.isin(flows, DIRECT)),
        (listing.indirect_jumps, flows == JUMP_INDIRECT),
        (listing.rip_users, view(listing.displacement)[at] != 0),
    ):
        found.frombytes(at[chosen].astype(np.uint32).tobytes())
    others = compress(pieces, ~is_common)
    return [stop for start, stop in others if listing.sweep(start, stop) > stop]


def _walk(lengths: bytes, pieces: Sequence[tuple[int, int]]) -> tuple[Array, Array]:
    """Which pieces hold only common instructions, and where those start."""
    starts, is_common = bytearray(len(lengths)), []
    for at, stop in pieces:
        while at < stop and (length := lengths[at]):
            starts[at] = 1
            at += length
        is_common.append(at == stop)
    return np.array(is_common, bool), np.flatnonzero(view(starts))


def _sample(listing: Listing, starts: Array, lengths: Array, heads: Array) -> tuple[Decoder, Array]:
    """Decodes one instruction of each kind. Returns that, and where each one's sample is in it."""
    sizes = np.minimum(heads, _KIND_SIZE).astype(np.uint64)
    words = unaligned(listing.data, "<u8")[starts + heads - sizes.astype(np.int64)]
    keys = words << (np.uint64(64) - np.uint64(8) * sizes) | lengths | heads << np.uint8(4)
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    chosen = starts[firsts].tolist()
    samples = Decoder(b"".join(listing.data[at : at + MAX_LENGTH] for at in chosen), 0)
    for at in range(0, samples.size, MAX_LENGTH):
        samples.sweep(at, at + 1)
    return samples, kinds * MAX_LENGTH
