"""Which status flags the program still needs. Whatever is not settled counts as live."""

import numpy as np

from rewriter._arrays import Array, ranges, view
from rewriter.analysis.listing import Listing
from rewriter.x86.decode import (
    ALL_FLAGS,
    BRANCH,
    CALL,
    CALL_INDIRECT,
    JUMP,
    JUMP_INDIRECT,
    OVERWRITES,
    RETURN,
)


def find_live_flags(listing: Listing) -> Array:
    """For each offset, the flags that the code from there on may read before it sets them."""
    code, effects = view(listing.code), view(listing.effect)
    at = listing.code_starts()
    flows, after = view(listing.flow)[at], at + view(listing.length)[at]
    keeps = ~(effects >> OVERWRITES) & ALL_FLAGS

    # The ABI passes no flags through the PLT or an indirect call, and keeps none across a call.
    direct, direct_flows = (each[(flows >= CALL) & (flows <= JUMP)] for each in (at, flows))
    targets = listing.targets(direct)
    is_inside = listing.are_in_ranges(targets)
    falls = (flows < CALL_INDIRECT) | (flows == BRANCH)
    jumps, calls = is_inside & (direct_flows != CALL), is_inside & (direct_flows == CALL)
    sources = np.concatenate([at[falls], direct[jumps]])
    destinations = np.concatenate([after[falls], targets[jumps]])

    sure = (effects & ALL_FLAGS) * code
    _spread(sure, keeps, sources, destinations)
    live = np.where(code, sure, np.uint8(ALL_FLAGS))
    # The ABI returns nothing in the flags, but assembly does: find callers that read them.
    reads_result = calls & (sure[direct + view(listing.length)[direct]] != 0)
    live[_returns_from(listing, targets[reads_result].tolist())] = ALL_FLAGS
    live[at[(flows == JUMP_INDIRECT) & (view(listing.displacement)[at] == 0)]] = ALL_FLAGS
    live[direct[~is_inside & (direct_flows == BRANCH)]] = ALL_FLAGS
    _spread(live, keeps, np.append(sources, direct[calls]), np.append(destinations, targets[calls]))
    return live


def _spread(live: Array, keeps: Array, sources: Array, destinations: Array) -> None:
    """Backwards along each edge, for as far as the flags are not overwritten."""
    passes = keeps[sources] & ~live[sources] != 0
    order = np.argsort(destinations[passes], kind="stable")
    sources, destinations = sources[passes][order], destinations[passes][order]
    edges = np.flatnonzero(live[destinations])
    while len(edges):
        before = sources[edges]
        gained = live[destinations[edges]] & keeps[before] & ~live[before]
        np.bitwise_or.at(live, before, gained)
        changed = np.unique(before[gained != 0])
        first = np.searchsorted(destinations, changed)
        edges = ranges(first, np.searchsorted(destinations, changed, "right") - first)


def _returns_from(listing: Listing, pending: list[int]) -> list[int]:
    seen = set()
    while pending:
        at = pending.pop()
        while listing.is_code(at) and at not in seen:
            seen.add(at)
            if listing.flow[at] in (BRANCH, JUMP):
                pending.append(listing.target(at))
            if listing.flow[at] > BRANCH:
                break
            at += listing.length[at]
    return [at for at in seen if listing.flow[at] == RETURN]
