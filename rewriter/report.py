"""What a rewrite did, and what it could not do."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass


class Tactic(enum.Enum):
    """How control gets from the original code into a trampoline, cheapest first."""

    RETARGET = "retarget"  # an existing call or branch is given a new target
    JUMP = "jump"  # the instruction is long enough to hold a jump
    BORROW = "borrow"  # the jump also covers neighbours on which nothing lands
    HOP = "hop"  # a short jump leads to a jump in unused bytes nearby
    EVICT = "evict"  # ... in bytes freed by moving other instructions away
    PUN = "pun"  # a one-byte site shares its short jump's operand with the next instruction
    TRAP = "trap"  # an int3, resolved by a signal handler


@dataclass(frozen=True)
class LeftOut:
    """Attached code that will not run, or not on every path to its instruction."""

    address: int
    reason: str


@dataclass(frozen=True)
class Report:
    wanted: int
    """How many pieces of code were attached."""
    left_out: tuple[LeftOut, ...]
    """One entry for each of them that was not placed."""
    tactics: Mapping[Tactic, int]
    """Patched sites by tactic. One site serves all the attached code that is chained behind it."""
    counters: int

    @property
    def placed(self) -> int:
        return self.wanted - len(self.left_out)

    def __str__(self) -> str:
        sites = ", ".join(f"{count} {tactic.value}" for tactic, count in self.tactics.items())
        return f"{self.placed} of {self.wanted} placed" + (f" (sites: {sites})" if sites else "")
