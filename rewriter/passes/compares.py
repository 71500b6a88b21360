"""Finding where a program compares values, for a tool that wants to look at the operands."""

import numpy as np

from rewriter._arrays import Array, view
from rewriter.rewrite import Rewrite
from rewriter.x86.decode import BRANCH, CALL, CALL_INDIRECT, PLAIN

# Compilers put a few unrelated instructions between a comparison and its branch.
_DISTANCE = 3


def find_comparisons(rewrite: Rewrite) -> list[int]:
    """The sorted addresses of the `cmp` instructions that branches depend on, and of all calls,
    since any function may be one that compares two strings."""
    listing = rewrite._listing
    at = listing.code_starts()
    flows = view(listing.flow)[at]
    found = np.isin(flows, (CALL, CALL_INDIRECT))
    leads_on = (flows == PLAIN) & (at + view(listing.length)[at] == np.roll(at, -1))
    each = np.flatnonzero(flows == BRANCH)
    for _ in range(_DISTANCE):
        each = each[leads_on[each - 1]] - 1
        compares = _is_wide_compare(view(listing.data), at[each])
        found[each[compares]] = True
        each = each[~compares]
    addresses = listing.address + at[found]
    return addresses[~rewrite.are_in_sanitizer(addresses)].tolist()


def _is_wide_compare(data: Array, at: Array) -> Array:
    """`cmp` of 16, 32 or 64 bits, with no prefix but those for the size."""
    at = at + (data[at] == 0x66)
    at = at + (data[at] & 0xF0 == 0x40)
    has_immediate = np.isin(data[at], (0x81, 0x83)) & (data[at + 1] & 0x38 == 0x38)
    return np.isin(data[at], (0x39, 0x3B, 0x3D)) | has_immediate
