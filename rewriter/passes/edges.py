"""Edge coverage: a counter of its own for each edge that no other counter implies.

Only conditional branches and entries need counters, since every other edge follows from them.
An edge into a block that nothing else reaches, and that is sure to end in a conditional branch,
needs none either: it ran exactly when one of that branch's edges did.
"""

from collections import defaultdict
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rewriter import Blocks, Flags, Flow, Rewrite, Template

Addresses = NDArray[np.int64]
When = Literal["before", "after", "when_taken"]

_INCREMENT = "inc byte ptr [rip + $counter]"
_THROUGH_REGISTER = """
    movzx {register}, byte ptr [rip + $counter]
    lea {register}, [{register} + 1]
    mov byte ptr [rip + $counter], {low}
"""
_THROUGH_STACK = f"""
    lea rsp, [rsp - 128]
    push rax
    {_THROUGH_REGISTER.format(register="rax", low="al")}
    pop rax
    lea rsp, [rsp + 128]
"""
_JUMP_SIZE = 5
_LOW_BYTES = {"rax": "al", "rbx": "bl", "rcx": "cl", "rdx": "dl", "rsi": "sil", "rdi": "dil"}


def count_edges(rewrite: Rewrite) -> None:
    blocks = rewrite.all_blocks()
    # A sanitizer's allocator takes other paths for every size, which say nothing of the program.
    # Its code stays in place, where a preloaded library can also redirect libFuzzer's functions.
    is_wanted = ~rewrite.are_in_sanitizer(blocks.address)
    bounds = np.flatnonzero(np.diff(is_wanted, prepend=False, append=False))
    for first, stop in bounds.reshape(-1, 2):
        rewrite.chain(int(blocks.address[first]), int(blocks.end[stop - 1]))
    probes = _choose_probes(rewrite, blocks, is_wanted)
    # In the order of the code, so that a run's counters lie on few pages.
    order = np.argsort(np.concatenate([sites for sites, _ in probes.values()]), kind="stable")
    counters = rewrite.counters(len(order)) + np.argsort(order)
    for when, (sites, destinations) in probes.items():
        own, counters = np.split(counters, [len(sites)])
        for template, chosen in _choose_code(rewrite, destinations).items():
            # This places no trap, which costs as much as a thousand counters.
            rewrite.attach_all(when, sites[chosen], template, counter=own[chosen])


def _choose_probes(
    rewrite: Rewrite, blocks: Blocks, is_wanted: Addresses
) -> dict[When, tuple[Addresses, Addresses]]:
    """Their sites, and where control goes next."""
    forks = is_wanted & (blocks.flow == Flow.BRANCH.value)
    has_one_way_in = blocks.predecessors + blocks.is_entry == 1
    implied = blocks.address[forks & ~blocks.may_leave & has_one_way_in]
    # This leads straight into the next block, and has no room for more.
    is_empty = np.isin(blocks.flow, (Flow.ENDBR.value, Flow.NOP.value)) & (
        blocks.last == blocks.address
    )
    entered = is_wanted & blocks.is_entry & (blocks.may_leave | ~forks) & ~is_empty
    entries = _entry_sites(rewrite, blocks.address[entered], blocks.last[entered])
    taken, passed = (forks & ~np.isin(each, implied) for each in (blocks.taken, blocks.end))
    return {
        "before": (entries, entries),
        "when_taken": (blocks.last[taken], blocks.taken[taken]),
        "after": (blocks.last[passed], blocks.end[passed]),
    }


def _entry_sites(rewrite: Rewrite, starts: Addresses, lasts: Addresses) -> Addresses:
    """Where no jump fits before a call, the call itself is the cheaper site."""
    at = starts
    for _ in range(_JUMP_SIZE):
        following = at + rewrite.sizes_at(at)
        goes_on = (rewrite.flows_at(at) == Flow.PLAIN.value) & (at != lasts)
        at = np.where(goes_on & (following - starts < _JUMP_SIZE), following, at)
    return np.where(rewrite.flows_at(at) == Flow.CALL.value, at, starts)


def _choose_code(rewrite: Rewrite, destinations: Addresses) -> dict[Template, list[int]]:
    """Each form of the counting code, with the indices of the probes that use it."""
    keeps_flags = rewrite.live_flags_at(destinations) & Flags.OTHERS.value != 0
    forms = defaultdict(list, {_counting(False, None): np.flatnonzero(~keeps_flags).tolist()})
    for index in np.flatnonzero(keeps_flags).tolist():
        forms[_counting(True, rewrite.dead_register(int(destinations[index])))].append(index)
    return forms


@cache
def _counting(keeps_flags: bool, register: str | None) -> Template:
    if not register:
        return Template(_THROUGH_STACK if keeps_flags else _INCREMENT)
    low = _LOW_BYTES.get(register, f"{register}b")
    return Template(_THROUGH_REGISTER.format(register=register, low=low))
