"""Finding where a program compares values, for a tool that wants to look at the operands."""

import numpy as np

from rewriter._arrays import Array, view
from rewriter.analysis.listing import Listing
from rewriter.rewrite import Rewrite
from rewriter.x86.decode import BRANCH, CALL, CALL_INDIRECT, PLAIN

# Compilers put a few unrelated instructions between a comparison and its branch.
_DISTANCE = 3
# And up to this many between the `xor` of two words and the `or` that collects the differences.
_XOR_DISTANCE = 7


def find_comparisons(rewrite: Rewrite) -> list[int]:
    """The sorted addresses of the `cmp` instructions that branches depend on, and of all calls,
    since any function may be one that compares two strings."""
    listing = rewrite._listing
    at = listing.code_starts()
    flows, data = view(listing.flow)[at], view(listing.data)
    found = np.isin(flows, (CALL, CALL_INDIRECT))
    found |= _before(listing, at, flows == BRANCH, _is_wide_compare(data, at))
    return _addresses(rewrite, at[found]).tolist()


def find_logged_comparisons(rewrite: Rewrite) -> Array:
    """Those, the ones of bytes, and the forms of an inlined or constant-time memcmp."""
    listing = rewrite._listing
    at = listing.code_starts()
    data, opcodes = view(listing.data), _opcode_offsets(view(listing.data), at)
    first, second = data[opcodes], data[opcodes + 1]
    is_sse = (data[at] == 0x66) & (first == 0x0F)
    modrm = np.where(is_sse, data[opcodes + 2], second)
    is_two = (modrm >> 6 != 3) | (modrm & 7 != modrm >> 3 & 7)
    # So do sete, setne, cmove and cmovne, with no branch.
    decides = (first == 0x0F) & np.isin(second & 0xFE, (0x94, 0x44))
    decides |= view(listing.flow)[at] == BRANCH
    compares = _is_wide_compare(data, at) | np.isin(first, (0x38, 0x3A, 0x3C))
    compares |= (first == 0x80) & (second & 0x38 == 0x38)
    is_or = (first & 0xFC == 0x08) | (is_sse & (second == 0xEB))
    is_xor = is_two & ((first & 0xFC == 0x30) | (is_sse & (second == 0xEF)))
    found = _before(listing, at, decides, compares) | (is_sse & (second == 0x74) & is_two)
    found |= _before(listing, at, is_or, is_xor, stops=False)
    return np.union1d(_addresses(rewrite, at[found]), find_comparisons(rewrite)).astype(np.int64)


def _before(listing: Listing, at: Array, ends: Array, wanted: Array, stops: bool = True) -> Array:
    """Which of the wanted instructions come shortly before an end; with `stops`, the nearest."""
    leads_on = (view(listing.flow)[at] == PLAIN) & (
        at + view(listing.length)[at] == np.roll(at, -1)
    )
    found, each = np.zeros(len(at), bool), np.flatnonzero(ends)
    for _ in range(_DISTANCE if stops else _XOR_DISTANCE):
        each = each[leads_on[each - 1]] - 1
        found[each] |= wanted[each]
        each = each[~wanted[each]] if stops else each
    return found


def _addresses(rewrite: Rewrite, at: Array) -> Array:
    addresses = rewrite._listing.address + at
    return addresses[~rewrite.are_in_sanitizer(addresses)]


def _opcode_offsets(data: Array, at: Array) -> Array:
    at = at + (data[at] == 0x66)
    return at + (data[at] & 0xF0 == 0x40)


def _is_wide_compare(data: Array, at: Array) -> Array:
    """`cmp` of 16, 32 or 64 bits, with no prefix but those for the size."""
    at = _opcode_offsets(data, at)
    has_immediate = np.isin(data[at], (0x81, 0x83)) & (data[at + 1] & 0x38 == 0x38)
    return np.isin(data[at], (0x39, 0x3B, 0x3D)) | has_immediate
