"""Finding bytes of the original code that a jump may overwrite.

The invariant: control that reaches any landing, or falls through from one, still does what it
did. So a window of overwritten instructions has a jump at its start and no landing inside.
"""

from typing import NamedTuple

from rewriter._arrays import Array, view
from rewriter.analysis.listing import Listing
from rewriter.x86.decode import BRANCH
from rewriter.x86.relocate import INT3, JUMP_SIZE, SHORT_JUMP_SIZE

_OVERWRITTEN, _FROZEN = 1, 2
_ISLAND = b"\1" * JUMP_SIZE


class Window(NamedTuple):
    start: int
    end: int  # of its instructions; the jump may run on into padding


class Space:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.text = bytearray(listing.data)
        self.movable = bytearray(listing.movable)
        self.moved = listing.new_map()  # 1 at each byte of an instruction that has a copy
        self.jumps: dict[int, int] = {}  # where a jump is written -> whose trampoline it enters
        self._free = bytearray(listing.padding)
        self._claimed = listing.new_map()

    def is_diverted(self, at: int) -> bool:
        """Whether control that is about to run `at` is in a trampoline by then."""
        if self._claimed[at] == _OVERWRITTEN:
            return True
        return self._claimed[at - 1] == _OVERWRITTEN and not self.listing.landing[at]

    def are_claimed(self, at: Array) -> Array:
        return view(self._claimed)[at] != 0

    def is_overwritten(self, at: int) -> bool:
        return self._claimed[at] == _OVERWRITTEN

    def window_from(self, start: int, size: int) -> Window | None:
        end, room = self._extend(start, size)
        return Window(start, end) if room >= size else None

    def window_around(self, at: int, size: int) -> Window | None:
        """Borrow from the instructions after `at`, then from those before it.

        If `at` itself cannot move, the window ends just before it.
        """
        listing = self.listing
        end, room = self._extend(at, size)
        start = at
        while room < size:
            before = None if listing.landing[start] else listing.previous(start)
            if before is None or not self._is_available(before):
                return None
            room += start - before
            start = before
        return Window(start, end)

    def claim(self, window: Window, size: int) -> None:
        """Move the window's instructions, keeping `size` bytes at its start for the caller."""
        start, end = window
        self.moved[start:end] = b"\1" * (end - start)
        end = max(end, start + size)
        self._claimed[start:end] = bytes([_OVERWRITTEN]) * (end - start)
        self._free[start:end] = bytes(size) + b"\1" * (end - start - size)
        self.text[start:end] = bytes([INT3]) * (end - start)

    def place_jump(self, window: Window) -> None:
        self.claim(window, JUMP_SIZE)
        self.jumps[window.start] = window.start

    def place_island(self, island: int, destination: int) -> None:
        self._free[island : island + JUMP_SIZE] = bytes(JUMP_SIZE)
        self.jumps[island] = destination

    def free_island(self, low: int, high: int, avoid: range) -> int | None:
        """Unused bytes for a jump that starts in [low, high]."""
        if high < 0:
            return None
        island = self._free.find(_ISLAND, max(low, 0), high + JUMP_SIZE)
        if island >= 0 and island < avoid.stop and island + JUMP_SIZE > avoid.start:
            island = self._free.find(_ISLAND, avoid.stop, high + JUMP_SIZE)
        return island if island >= 0 else None

    def evict(self, low: int, high: int, avoid: range) -> int | None:
        """Free bytes for a jump that starts in [low, high], by moving instructions away.

        Instructions that already run only in a trampoline go first, since that costs nothing.
        """
        listing = self.listing
        nearby = range(max(low - 3 * JUMP_SIZE, 0), min(high + 1, listing.size))
        victims = [at for at in nearby if listing.code[at] and self._is_available(at)]
        victims.sort(key=lambda at: (not self.is_diverted(at), not self.moved[at]))
        for victim in victims:
            own_jump = 0 if self.is_diverted(victim) else JUMP_SIZE
            island = max(victim + own_jump, low)
            size = island + JUMP_SIZE - victim
            if island > high or not (window := self.window_from(victim, size)):
                continue
            if victim < avoid.stop and max(window.end, victim + size) > avoid.start:
                continue
            self.claim(window, own_jump)
            if own_jump:
                self.jumps[victim] = victim
            return island
        return None

    def freeze(self, at: int) -> None:
        """Keep the byte at `at` as it is now."""
        self._free[at] = 0
        self._claimed[at] = self._claimed[at] or _FROZEN

    def short_reach(self, at: int) -> tuple[int, int]:
        return at + SHORT_JUMP_SIZE - 128, at + SHORT_JUMP_SIZE + 127

    def _is_available(self, at: int) -> bool:
        return self.movable[at] == 1 and not self._claimed[at]

    def _extend(self, start: int, size: int) -> tuple[int, int]:
        """Take instructions from `start` on; return their end, and the room with any padding."""
        listing = self.listing
        end = start
        while end - start < size and self._is_available(end):
            if end > start and listing.landing[end]:
                break
            flow = listing.flow[end]
            end += listing.length[end]
            if flow > BRANCH:
                limit = end
                while limit - start < size and self._free[limit] and listing.padding[limit]:
                    limit += 1
                return end, limit - start
        return end, end - start
