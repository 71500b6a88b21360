"""Basic blocks: the control-flow graph, as far as direct branches show it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rewriter.analysis.listing import BRANCHED, INDIRECT, Listing
from rewriter.x86.decode import BRANCH, CALL, ENDBR, JUMP, SYSCALL

_COVERED = re.compile(rb"\x01+")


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


def find_blocks(listing: Listing) -> Iterator[Block]:
    length, flows, landing, base = listing.length, listing.flow, listing.landing, listing.address
    for run in _COVERED.finditer(listing.covered):
        at, stop = run.span()
        falls_in = False
        while at < stop:
            if not listing.code[at]:
                at += 1
                continue
            start = at
            may_leave = False
            while True:
                last, flow = at, flows[at]
                at += length[at]
                if flow > ENDBR:
                    if flow >= BRANCH:
                        break
                    may_leave = may_leave or SYSCALL <= flow <= CALL
                if at >= stop or landing[at] & (BRANCHED | INDIRECT):
                    break
            yield Block(
                base + start,
                base + at,
                base + last,
                base + listing.target(last) if flow in (BRANCH, JUMP) else None,
                base + at if flow <= BRANCH else None,
                listing.jumps_in[start] + falls_in,
                bool(landing[start] & INDIRECT),
                may_leave,
            )
            falls_in = flow <= BRANCH
