"""Basic blocks: the control-flow graph, as far as direct branches show it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rewriter._arrays import view
from rewriter.analysis.listing import BRANCHED, INDIRECT, Listing
from rewriter.x86.decode import BRANCH, CALL, JUMP, SYSCALL


class Block(NamedTuple):
    """Instructions that run in sequence. A call does not end a block."""

    address: int
    end: int
    last: int
    """The address of the last instruction."""
    taken: int | None
    """Where the last instruction jumps or branches to, if that is written in it."""
    following: int | None
    """`end`, if control can fall through to it."""
    predecessors: int
    """How many direct edges lead here: 0, 1, or more."""
    is_entry: bool
    """Whether a call, an indirect jump or an exception may lead here."""
    may_leave: bool
    """Whether it holds a call or system call, from which control may never come back."""


class Blocks:
    """All of a file's blocks, with a numpy array for each field of `Block` but `following`.

    `flow` has the value of the last instruction's `Flow`. `taken` means something only where that
    is a branch or a jump.
    """

    def __init__(self, listing: Listing) -> None:
        at = listing.code_starts()
        after = at + view(listing.length)[at]
        # A jump past a prefix makes an instruction inside another, which starts no block.
        is_whole = np.ones(len(at), bool)
        is_whole[1:] = at[1:] >= after[:-1]
        at, after = at[is_whole], after[is_whole]
        flows, landings = view(listing.flow)[at], view(listing.landing)[at]
        falls_in = np.zeros(len(at), bool)
        falls_in[1:] = (after[:-1] == at[1:]) & (flows[:-1] <= BRANCH)
        is_first = ~falls_in | (landings & (BRANCHED | INDIRECT) != 0) | np.roll(flows == BRANCH, 1)
        first, last = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
        self.address, self.end = listing.address + at[first], listing.address + after[last]
        self.last, self.flow = listing.address + at[last], flows[last]
        self.taken = listing.address + listing.targets(at[last])
        self.predecessors = view(listing.jumps_in)[at[first]] + falls_in[first]
        self.is_entry = landings[first] & INDIRECT != 0
        self.may_leave = np.zeros(len(first), bool)
        self.may_leave[np.cumsum(is_first)[(flows >= SYSCALL) & (flows <= CALL)] - 1] = True

    def __iter__(self) -> Iterator[Block]:
        addresses = self.address, self.end, self.last, self.taken
        columns = (*addresses, self.flow, self.predecessors, self.is_entry, self.may_leave)
        for start, end, last, taken, flow, *rest in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            target = taken if flow in (BRANCH, JUMP) else None
            yield Block(start, end, last, target, end if flow <= BRANCH else None, *rest)
