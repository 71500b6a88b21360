"""Which general registers the program no longer needs, by looking a short way ahead."""

import re
from typing import NamedTuple

from rewriter.analysis.listing import Listing
from rewriter.x86.decode import BRANCH, ENDBR, JUMP
from rewriter.x86.relocate import condition

_HORIZON = 8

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


class _Use(NamedTuple):
    reads: frozenset[str]
    overwrites: str | None


class Registers:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._uses: dict[bytes, _Use | None] = {}

    def find_dead(self, at: int) -> str | None:
        """One that is overwritten before it is read."""
        return self._dead(at, frozenset(), _HORIZON)

    def _dead(self, at: int, read: frozenset[str], budget: int) -> str | None:
        listing = self._listing
        while budget and listing.is_code(at):
            budget -= 1
            flow, following = listing.flow[at], at + listing.length[at]
            if flow == JUMP:
                at = listing.target(at)
                continue
            if flow == BRANCH and condition(listing, at) is not None:
                taken = self._dead(listing.target(at), read, budget)
                return taken if taken and taken == self._dead(following, read, budget) else None
            if flow > ENDBR or not (use := self._use(at, following)):
                break
            read |= use.reads
            if use.overwrites and use.overwrites not in read:
                return use.overwrites
            at = following
        return None

    def _use(self, at: int, end: int) -> _Use | None:
        """None if the instruction is not understood."""
        displacement = self._listing.displacement[at]
        key = self._listing.data[at : at + displacement if displacement else end]
        if key not in self._uses:
            self._uses[key] = _read_use(*self._listing.text(at))
        return self._uses[key]


def _read_use(mnemonic: str, operands: str) -> _Use | None:
    if not (mnemonic in _LOADS or mnemonic == "cmp" or mnemonic.startswith(_EXPLICIT)):
        return None
    destination, _, source = operands.partition(", ")
    is_zeroing = mnemonic == "xor" and destination == source
    overwrites = destination in _WHOLE and (mnemonic in _LOADS or is_zeroing)
    words = [] if is_zeroing and overwrites else _WORD.findall(source if overwrites else operands)
    reads = frozenset(_ANY_PART[word] for word in words if word in _ANY_PART)
    return _Use(reads, _WHOLE[destination] if overwrites else None)
