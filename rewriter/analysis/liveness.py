"""Which flags and registers the program still needs, by looking a short way ahead.

Whatever the look-ahead does not settle counts as live.
"""

import re
from functools import cached_property

from rewriter.analysis.listing import Listing
from rewriter.x86.decode import (
    ALL_FLAGS,
    BRANCH,
    CALL,
    CALL_INDIRECT,
    ENDBR,
    JUMP,
    JUMP_INDIRECT,
    OVERWRITES,
    RETURN,
)

_FLAG_HORIZON = 96
_REGISTER_HORIZON = 8

_LEGACY = {"ax": "al ah", "bx": "bl bh", "cx": "cl ch", "dx": "dl dh", "si": "sil", "di": "dil"}
_WHOLE = {
    **{f"{width}{name}": f"r{name}" for name in _LEGACY for width in "re"},
    **{f"r{number}{width}": f"r{number}" for number in range(8, 16) for width in ("", "d")},
}
_ANY_PART = {
    **_WHOLE,
    **{part: f"r{name}" for name, low in _LEGACY.items() for part in (name, *low.split())},
    **{f"r{number}{width}": f"r{number}" for number in range(8, 16) for width in "wb"},
}
_WORD = re.compile(r"\w+")
_LOADS = {"mov", "movabs", "movzx", "movsx", "movsxd", "lea", "pop"}
# These touch no general register that their operands do not name.
_EXPLICIT = (
    *("add", "sub", "adc", "sbb", "and", "or", "xor", "not", "neg", "inc", "dec", "test", "push"),
    *("shl", "shr", "sar", "set", "cmov", "nop", "endbr64", "movap", "movup", "movdq", "pxor"),
)


class Liveness:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def live_flags(self, at: int) -> int:
        return self._flags_read_from(at, self._returns_with_flags)

    def dead_register(self, at: int) -> str | None:
        """A general register that is overwritten before it is read."""
        return min(self._dead_registers(at, set(), _REGISTER_HORIZON), default=None)

    def _flags_read_from(self, start: int, live_returns: set[int] | None) -> int:
        """With no `live_returns`, report only the reads that are sure to be in this function."""
        listing = self._listing
        unsure = 0 if live_returns is None else ALL_FLAGS
        live, budget = 0, _FLAG_HORIZON
        pending = [(start, ALL_FLAGS)]
        while pending:
            at, wanted = pending.pop()
            while wanted:
                budget -= 1
                if budget < 0 or not listing.is_code(at):
                    live |= wanted & unsure
                    break
                effect, flow = listing.effect[at], listing.flow[at]
                live |= effect & wanted
                wanted &= ~(live | effect >> OVERWRITES)
                if flow < CALL_INDIRECT:
                    at += listing.length[at]
                elif flow == BRANCH:
                    pending.append((listing.target(at), wanted))
                    at += listing.length[at]
                elif flow == JUMP or (flow == CALL and unsure):
                    at = listing.target(at)
                    if not listing.range_at(at):
                        break  # The ABI passes no flags through the PLT.
                else:
                    is_switch = flow == JUMP_INDIRECT and not listing.displacement[at]
                    if is_switch or (live_returns and at in live_returns):
                        live |= wanted & unsure
                    break
        return live

    @cached_property
    def _returns_with_flags(self) -> set[int]:
        """The ABI returns nothing in the flags, but assembly does: find callers that read them."""
        listing = self._listing
        pending = [
            listing.target(at)
            for at in listing.branches
            if listing.flow[at] == CALL
            and listing.code[at]
            and self._flags_read_from(at + listing.length[at], None)
        ]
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
        return {at for at in seen if listing.flow[at] == RETURN}

    def _dead_registers(self, at: int, read: set[str], budget: int) -> set[str]:
        listing = self._listing
        dead: set[str] = set()
        while budget and listing.is_code(at) and not dead:
            budget -= 1
            flow = listing.flow[at]
            if flow == JUMP:
                at = listing.target(at)
                continue
            mnemonic, operands = listing.text(at)
            if flow == BRANCH and mnemonic[0] == "j" and "cx" not in mnemonic:
                taken = self._dead_registers(listing.target(at), set(read), budget)
                return taken and taken & self._dead_registers(at + listing.length[at], read, budget)
            is_understood = (
                mnemonic in _LOADS or mnemonic == "cmp" or mnemonic.startswith(_EXPLICIT)
            )
            if flow > ENDBR or not is_understood:
                break
            destination, _, source = operands.partition(", ")
            is_zeroing = mnemonic == "xor" and destination == source
            overwrites = destination in _WHOLE and (mnemonic in _LOADS or is_zeroing)
            if not is_zeroing or not overwrites:
                words = _WORD.findall(source if overwrites else operands)
                read.update(_ANY_PART[word] for word in words if word in _ANY_PART)
            if overwrites and _WHOLE[destination] not in read:
                dead.add(_WHOLE[destination])
            at += listing.length[at]
        return dead
