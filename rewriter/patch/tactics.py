"""Choosing how control gets from the original code to each hook.

Trampolines branch straight to one another, so a site is needed only where control arrives from
code that runs in place: at a function's entry, after a call, or from a jump table.

    original                       trampolines
    f:  jmp ---------------------> push rbx; <hook>; test edi, edi; je 1f
        (dead bytes)               mov edi, 1
        call g  <----------------- jmp               calls run in place, so that
        jmp ---------------------> 1: <hook>         return addresses keep their meaning
        (dead bytes)               pop rbx; ret
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rewriter._arrays import ranges, view
from rewriter.analysis.listing import COMPUTED, INDIRECT, RETURNED, Listing
from rewriter.patch.hooks import AFTER, ANY_HOOK, INSTEAD, MAY_TRAP, Hooks
from rewriter.patch.space import Space, Window
from rewriter.report import LeftOut, Tactic
from rewriter.x86.decode import BRANCH, CALL, DIRECT, ENDBR, SYSCALL
from rewriter.x86.relocate import INT3, JMP, JMP_SHORT, JUMP_SIZE, SHORT_JUMP_SIZE


@dataclass
class Plan:
    """All offsets are the listing's."""

    space: Space
    # Instructions that run in place, after a trampoline has run their `before` hooks.
    heads: set[int] = field(default_factory=set)
    # Direct calls that run in place, and call a stub that runs their `before` hooks.
    diverted_calls: set[int] = field(default_factory=set)
    retargeted: set[int] = field(default_factory=set)
    traps: list[int] = field(default_factory=list)
    tactics: Counter[Tactic] = field(default_factory=Counter)
    left_out: list[LeftOut] = field(default_factory=list)


def make_plan(listing: Listing, hooks: Hooks) -> Plan:
    return _Planner(listing, hooks).run()


class _Planner:
    def __init__(self, listing: Listing, hooks: Hooks) -> None:
        self.listing = listing
        self.hooks = hooks
        self.space = Space(listing)
        self.plan = Plan(self.space)
        self.hooked = listing.new_map()
        self.left_out: list[tuple[int, str]] = []
        self.in_place = listing.new_map()  # 1 where an instruction with a copy runs in place too
        self.arrivals: list[int] = []

    def run(self) -> Plan:
        self._choose_what_moves()
        self._find_arrivals()
        while self.arrivals:
            # Plain jumps go first, so that the islands of other tactics take only what is left.
            cramped = []
            while self.arrivals:
                start = self.arrivals.pop()
                if not self._try_jump(start):
                    cramped.append(start)
            tiny = [start for start in cramped if not self._try_hop(start)]
            # From the end, since a pun fixes the byte that follows it.
            for start in sorted(tiny, reverse=True):
                self._try_last_resorts(start)
        plan = self.plan
        plan.retargeted = {at for at in plan.retargeted if not self.space.is_overwritten(at)}
        plan.tactics[Tactic.RETARGET] = len(plan.retargeted | plan.diverted_calls)
        sites = np.sort(self.hooks.columns()[1]) if self.left_out else np.zeros(0)
        for at, reason in self.left_out:
            first, end = np.searchsorted(sites, (at, at + 1))
            plan.left_out += [LeftOut(self.listing.address + at, reason)] * int(end - first)
        return plan

    def _choose_what_moves(self) -> None:
        listing, hooks, space = self.listing, self.hooks, self.space
        if not listing.inspects_pc:
            view(space.moved)[:] = view(hooks.chained) & view(listing.movable)
        sites = np.flatnonzero(view(hooks.marks) & ANY_HOOK != 0)
        is_movable = view(listing.movable)[sites] == 1
        view(self.hooked)[sites[is_movable]] = 1
        view(space.moved)[ranges(sites[is_movable], view(listing.length)[sites[is_movable]])] = 1
        for at in sites[~is_movable].tolist():
            if listing.fixed[at]:
                self._leave_out(
                    at, "its bytes are also data, another instruction, or a debugger's probe"
                )
            elif hooks.marks[at] & (INSTEAD | AFTER):
                if self._can_unanchor(at):
                    self._move(at)
                else:
                    self._leave_out(at, "it must run at its own address")
            elif listing.flow[at] == CALL:
                self.plan.diverted_calls.add(at)
            else:
                self.plan.heads.add(at)
                self.hooked[at] = 1

    def _move(self, at: int) -> None:
        size = self.listing.length[at]
        self.space.moved[at : at + size] = self.space.movable[at : at + size] = b"\1" * size
        self.plan.heads.discard(at)
        self.hooked[at] = 1

    def _can_unanchor(self, at: int) -> bool:
        flow = self.listing.flow[at]
        return flow == SYSCALL or (flow != ENDBR and not self.listing.inspects_pc)

    def _has_trampoline(self, at: int) -> bool:
        return 0 <= at < self.listing.size and (self.space.moved[at] == 1 or at in self.plan.heads)

    def _find_arrivals(self) -> None:
        listing, moved = self.listing, view(self.space.moved).view(bool)
        has_trampoline = moved.copy()
        has_trampoline[list(self.plan.heads)] = True
        at = listing.code_starts()
        is_fallen_into = np.zeros(len(moved), bool)
        is_fallen_into[(at + view(listing.length)[at])[view(listing.flow)[at] <= BRANCH]] = True
        at = at[has_trampoline[at]]
        landings = view(listing.landing)[at]
        is_arrival = (landings & (INDIRECT | RETURNED) != 0) | (is_fallen_into[at] & ~moved[at - 1])
        is_arrival |= (landings & COMPUTED != 0) & (view(self.hooked)[at] == 1)
        self.arrivals = at[is_arrival][::-1].tolist()

        at = listing.code_branches()
        targets = np.clip(listing.targets(at), -1, listing.size)
        is_chosen = ~moved[at] & has_trampoline[targets]
        at, targets = at[is_chosen], targets[is_chosen]
        stays = (view(listing.length)[at] < JUMP_SIZE) | (view(listing.fixed)[at] == 1)
        self.arrivals += targets[stays].tolist()
        self.plan.retargeted.update(at[~stays].tolist())

    def _branch_in_place(self, at: int) -> None:
        listing = self.listing
        target = listing.target(at)
        if not self._has_trampoline(target):
            return
        if listing.is_short(at) or listing.fixed[at]:
            self.arrivals.append(target)
        else:
            self.plan.retargeted.add(at)

    def _run_in_place(self, path: list[int]) -> None:
        for at in path:
            self.in_place[at] = 1
            if self.listing.flow[at] in DIRECT:
                self._branch_in_place(at)

    def _path_to_hook(self, at: int) -> list[int]:
        """The instructions from an arrival up to the first hooked one, which is the last.

        If control meets no hook before it leaves again, it needs no site and the path is empty.
        """
        length, flows, moved, path = self.listing.length, self.listing.flow, self.space.moved, []
        heads, is_diverted = self.plan.heads, self.space.is_diverted
        while (moved[at] or at in heads) and not self.in_place[at] and not is_diverted(at):
            path.append(at)
            if self.hooked[at]:
                return path
            if flows[at] > BRANCH:
                break
            at += length[at]
        self._run_in_place(path)
        return []

    def _find_window(self, path: list[int], size: int) -> Window | None:
        for at in path[:-1]:
            if window := self.space.window_from(at, size):
                return window
        return self.space.window_around(path[-1], size)

    def _note_site(self, path: list[int], start: int, tactic: Tactic) -> None:
        if start > path[0]:
            self._run_in_place([at for at in path if at < start])
        self.plan.tactics[tactic] += 1

    def _try_jump(self, start: int) -> bool:
        path = self._path_to_hook(start)
        if not path:
            return True
        window = self._find_window(path, JUMP_SIZE)
        if window is None:
            return False
        self.space.place_jump(window)
        is_alone = window.start in path and self.listing.length[window.start] >= JUMP_SIZE
        self._note_site(path, window.start, Tactic.JUMP if is_alone else Tactic.BORROW)
        return True

    def _try_hop(self, start: int) -> bool:
        path = self._path_to_hook(start)
        if not path:
            return True
        window = self._find_window(path, SHORT_JUMP_SIZE)
        if window and self._hop(path, window, SHORT_JUMP_SIZE, Tactic.HOP):
            return True
        if path[-1] in self.plan.heads and self._can_unanchor(path[-1]):
            self._move(path[-1])
            return self._try_jump(start) or self._try_hop(start)
        return False

    def _hop(self, path: list[int], window: Window, size: int, tactic: Tactic) -> bool:
        """Write the first `size` bytes of a short jump; a pun takes the other as it finds it."""
        # An island's address belongs to some other line of the program, with another frame.
        if self.listing.inspects_pc:
            return False
        space, at = self.space, window.start
        after = at + SHORT_JUMP_SIZE
        if tactic is Tactic.PUN:
            operand = JMP if at + 1 in space.jumps else space.text[at + 1]
            low = high = after + (operand ^ 0x80) - 0x80
        else:
            low, high = space.short_reach(at)
        avoid = range(at, max(window.end, after))
        island = space.free_island(low, high, avoid)
        if island is None:
            island = space.evict(low, high, avoid)
            if island is None:
                return False
            tactic = Tactic.EVICT if tactic is Tactic.HOP else tactic
        space.claim(window, size)
        space.place_island(island, at)
        space.text[at : at + size] = bytes((JMP_SHORT, (island - after) & 0xFF))[:size]
        space.freeze(at + 1)
        self._note_site(path, at, tactic)
        return True

    def _try_last_resorts(self, start: int) -> None:
        path = self._path_to_hook(start)
        if not path:
            return
        at, space = path[-1], self.space
        window = space.window_from(at, 1)
        if window and window.end == at + 1 and self._hop(path, window, 1, Tactic.PUN):
            return
        if window and self.hooks.marks[at] & MAY_TRAP:
            space.claim(window, 1)
            space.text[at] = INT3
            self.plan.traps.append(at)
            self._note_site(path, at, Tactic.TRAP)
            return
        self._leave_out(at, "there is no room for a jump")
        self._run_in_place(path)
        if self.listing.flow[at] <= BRANCH:
            self.arrivals.append(at + self.listing.length[at])

    def _leave_out(self, at: int, reason: str) -> None:
        self.left_out.append((at, reason))
