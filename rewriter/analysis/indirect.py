"""Where indirect jumps go: jump tables, computed jumps and unnamed functions."""

import re
import struct
from collections.abc import Iterator
from itertools import takewhile

from rewriter.analysis.listing import INDIRECT, Listing
from rewriter.elf.image import Image
from rewriter.x86.decode import BRANCH, CALL, ENDBR, INVALID, JUMP, PLAIN, STOP, SYSCALL

# How many instructions are examined before bytes are taken for code, or a jump for understood.
_PLAUSIBLE_RUN = 32
_FUNCTION_RUN = 400
_JUMP_HISTORY = 16
# How many different instructions a table must name before it is taken to explain a jump.
_LABELS = 6

_FRAME_SETUP = b"\x55\x48\x89\xe5"  # push rbp; mov rbp, rsp
_TABLE_LOAD = re.compile(r"(\w+), dword ptr \[(\w+) \+ \w+\*4\]")


def read_table(
    image: Image, listing: Listing, table: int, base: int, form: str, size: int | None = None
) -> list[int]:
    """Read the bytes at offset `table` as distances from `base`, for as long as they lead to code.

    No bound is recovered. Reading too far only marks more landings, which is safe.
    """
    data = image.view(listing.address + table)[:size]
    targets = []
    for (entry,) in struct.iter_unpack(form, data[: len(data) - len(data) % struct.calcsize(form)]):
        target = base + entry
        if target == table or not 0 <= target <= listing.size:
            break
        # A case that cannot happen may name the very end of the code.
        if not listing.length[target] and (
            listing.range_at(target) or not listing.range_at(target - 1)
        ):
            break
        targets.append(target)
    return targets


def jump_table(image: Image, listing: Listing, table: int, following: int) -> dict[int, int]:
    """If a switch's table could be at offset `table`: each entry's offset, and its target.

    A table of addresses ends at `following`, if that is a later entry which the code names too.
    The rest is then read as a table of its own, since thousands may lie end to end.
    """
    targets, width = read_table(image, listing, table, table, "<i"), 4
    if not targets and not image.is_position_independent:
        size = following - table if following > table and (following - table) % 8 == 0 else None
        targets, width = (read_table(image, listing, table, -listing.address, "<q", size), 8)
    return {table + width * index: target for index, target in enumerate(targets)}


def label_table(image: Image, listing: Listing, table: int, base: int) -> list[int]:
    """The targets of a table of `&&label - &&base`, as in glibc's printf."""
    function = listing.function_at(base)
    targets = read_table(image, listing, table, base, "<i")
    targets = list(takewhile(lambda target: listing.function_at(target) == function, targets))
    return targets if len(set(targets)) >= _LABELS else []


def is_plausible(listing: Listing, at: int) -> bool:
    """Whether the bytes read as instructions up to the first jump, return or possible exit."""
    for count in range(_PLAUSIBLE_RUN):
        if not listing.length[at] or listing.flow[at] == INVALID or _is_zeros(listing, at):
            return False
        if listing.flow[at] > BRANCH or (count and listing.flow[at] in (SYSCALL, CALL)):
            break
        at += listing.length[at]
    return True


def looks_like_function(listing: Listing, start: int, known: set[int]) -> bool:
    """For an address that is taken, but that no symbol or unwind entry describes.

    Tables decode as instructions too, so this asks for something that chance does not produce:
    a standard prologue, or a call that lands exactly on a known function.
    """
    convincing = listing.flow[start] == ENDBR or listing.data.startswith(_FRAME_SETUP, start)
    pending, seen = [start], {start}
    while pending and len(seen) < _FUNCTION_RUN:
        at = pending.pop()
        if not 0 <= at < listing.size or not listing.length[at]:
            return False
        flow = listing.flow[at]
        if flow == INVALID or _is_zeros(listing, at):
            return False
        following = [at + listing.length[at]] if flow <= BRANCH else []
        if flow in (CALL, BRANCH, JUMP):
            target = listing.target(at)
            if target in known or is_linker_stub(listing, target):
                convincing = convincing or not listing.is_short(at)
            elif flow != CALL:
                following.append(target)
        for successor in following:
            # Only a call that never returns, and the padding after it, run into a function.
            is_named = 0 <= successor < listing.size and listing.landing[successor] & INDIRECT
            if is_named and not convincing and successor == at + listing.length[at]:
                return False
            if successor not in known and successor not in seen:
                seen.add(successor)
                pending.append(successor)
    return convincing


def is_computed(listing: Listing, jump: int) -> bool:
    """Whether a jump's target comes from arithmetic other than that of an ordinary jump table."""
    register = listing.text(jump)[1]
    if "[" in register:
        return False
    addend = None
    at: int | None = jump
    for _ in range(_JUMP_HISTORY):
        at = None if at is None else listing.previous(at)
        if at is None:
            break
        mnemonic, operands = listing.text(at)
        destination, _, source = operands.partition(", ")
        if listing.flow[at] != PLAIN or destination != register or mnemonic in ("cmp", "test"):
            continue
        if addend:
            load = _TABLE_LOAD.fullmatch(operands)
            return not (load and load[2] == addend)
        if mnemonic == "add":
            addend = source
        elif mnemonic == "mov" and "[" not in source:
            register = source
        else:
            return mnemonic == "sub" or (mnemonic == "lea" and "rip" not in source)
    return addend is not None


def after_dead_ends(listing: Listing, start: int, end: int) -> Iterator[int]:
    """The instructions that nothing falls into."""
    for at in listing.starts(start, end):
        following = at + listing.length[at]
        if JUMP <= listing.flow[at] <= STOP and following < end:
            yield following


def _is_zeros(listing: Listing, at: int) -> bool:
    return listing.data.startswith(b"\0\0", at)


def is_linker_stub(listing: Listing, at: int) -> bool:
    stubs = (b"\xff\x25", b"\xf3\x0f\x1e\xfa")
    return 0 <= at < listing.size and not listing.length[at] and listing.data.startswith(stubs, at)
