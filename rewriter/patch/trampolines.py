"""Writing the trampolines of a plan, in the order of the original code, and the jumps to them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rewriter._arrays import Array, ranges, view
from rewriter.analysis.listing import Listing
from rewriter.patch.hooks import AFTER, BEFORE, INSTEAD, TAKEN, Hooks
from rewriter.patch.layout import NOWHERE, Layout, Places, store_distances
from rewriter.patch.tactics import Plan
from rewriter.x86 import relocate
from rewriter.x86.assembly import Code, assemble
from rewriter.x86.decode import BRANCH, CALL, CALL_INDIRECT, JUMP, RETURN
from rewriter.x86.relocate import JMP, JUMP_SIZE

# The parts that stand for one instruction, in their order. A stub runs a branch's `taken` hooks.
_STUBS_IN, _FALLING_STUB, _LABEL, _BODY, _OWN_STUB, _AFTER, _EXIT, _STUBS_OUT = range(8)
_CALLS = (CALL, CALL_INDIRECT)
# A stub goes just before its target if that is at most this far ahead.
_STUB_DISTANCE = 4096


@dataclass
class Trampolines:
    address: int
    code: bytearray
    text: bytearray  # the listing's bytes, patched
    traps: list[tuple[int, int]]  # (address of an int3, address to continue at)
    origins: Callable[[], Array]  # see `Layout.origins`
    unbalances_calls: bool  # whether a shadow stack would reject them
    copies: Callable[[Array], tuple[Array, Array]]  # see `_Writer.copies`


def write_trampolines(listing: Listing, hooks: Hooks, plan: Plan, address: int) -> Trampolines:
    return _Writer(listing, hooks, plan, address).run()


def _key(at: Array | int, part: Array | int, number: Array | int = 0) -> Array:
    return np.asarray(at, np.int64) << 32 | part << 28 | number


def _sorted(offsets: set[int] | list[int]) -> Array:
    return np.array(sorted(offsets), np.int64)


class _Writer:
    def __init__(self, listing: Listing, hooks: Hooks, plan: Plan, address: int) -> None:
        self.listing, self.hooks, self.plan, self.address = listing, hooks, plan, address
        self.length, self.flow, self.marks = map(view, (listing.length, listing.flow, hooks.marks))
        self.hook_kinds, self.hook_sites, self.hook_codes = hooks.columns()
        self._choose_instructions()

        at = self.at[~self.is_head & (self.marks[self.at] & INSTEAD == 0)]
        flows = self.flow[at]
        self.copied = at[(flows < CALL_INDIRECT) | (flows > JUMP)]
        self.jumps, self.branches = at[flows == JUMP], at[flows == BRANCH]
        self.calls = at[np.isin(flows, _CALLS)]
        self.conditions = relocate.conditions(listing, self.branches)
        self.special: list[tuple[int, int, int]] = []  # offset, code, depth
        self._relocate_rare_instructions()
        self.stack_moves = [hooks.codes.add(assemble(f"lea rsp, [rsp {way} 8]")) for way in "+-"]
        self.layout = Layout(listing, hooks.codes, address)

    def _choose_instructions(self) -> None:
        """Those with a trampoline that something jumps to, or that control falls into."""
        listing, plan = self.listing, self.plan
        heads = np.zeros(len(listing.data), bool)
        heads[_sorted(plan.heads)] = True
        wanted = np.zeros(len(listing.data), bool)
        wanted[_sorted([*plan.space.jumps.values(), *plan.traps])] = True
        targets = listing.targets(listing.code_branches())
        wanted[targets[(targets >= 0) & (targets < listing.size)]] = True

        at = np.flatnonzero((view(plan.space.moved) | heads) & view(listing.code))
        flows, marks = self.flow[at], self.marks[at]
        is_emulated = np.isin(flows, _CALLS) & (marks & AFTER == 0)
        falls_out = ~heads[at] & ((marks & INSTEAD != 0) | ((flows <= BRANCH) & ~is_emulated))
        falls_in = np.roll(falls_out, 1) & (np.roll(at + self.length[at], 1) == at)
        each = np.arange(len(at))
        last_wanted = np.maximum.accumulate(np.where(wanted[at], each, -1))
        is_reached = last_wanted >= np.maximum.accumulate(np.where(falls_in, 0, each))
        self.at, self.falls_out = at[is_reached], falls_out[is_reached]
        self.falls_in = (falls_in & np.roll(is_reached, 1))[is_reached]
        self.is_head = heads[self.at]
        self.has_label = np.zeros(len(listing.data), bool)
        self.has_label[self.at] = True

    def _relocate_rare_instructions(self) -> None:
        def add(at: int, code: Code, depth: int = 0) -> None:
            self.special.append((at, self.hooks.codes.add(code), depth))

        for at in self.calls.tolist():
            if self.marks[at] & AFTER:
                add(at, relocate.real_call(self.listing, at))
            else:
                push, rest = relocate.emulated_call(self.listing, at)
                add(at, push)
                add(at, rest, 8)
        for at in self.branches[self.conditions < 0].tolist():
            add(at, relocate.odd_branch(self.listing, at))

    def run(self) -> Trampolines:
        layout, at = self.layout, self.at
        self._write_before()
        self._write_hooks(INSTEAD, at[~self.is_head], _BODY)
        layout.copy(_key(self.copied, _BODY), self.copied)
        self._write_hooks(TAKEN, self.jumps, _BODY)
        layout.jump(_key(self.jumps, _BODY), self._target(self.jumps), self.jumps)
        self._write_branches()
        self._write_hooks(AFTER, at[self.falls_out], _AFTER)
        last = at[self.falls_out & ~np.roll(self.falls_in, -1)]
        following = last + self.length[last]
        layout.jump(_key(last, _EXIT), self._label(following), following)
        self._write_call_stubs()
        code = layout.finish()

        traps = _sorted(self.plan.traps)
        continues = self.address + layout.positions(self._label(traps))
        pairs = zip((self.listing.address + traps).tolist(), continues.tolist(), strict=True)
        replaced = self.flow[self.hook_sites[self.hook_kinds == INSTEAD]]
        unbalances = np.isin(replaced, (*_CALLS, RETURN)).any() or any(
            depth for _, _, depth in self.special
        )
        text = self._patch_text()
        return Trampolines(
            self.address, code, text, [*pairs], layout.origins, bool(unbalances), self.copies
        )

    def copies(self, addresses: Array) -> tuple[Array, Array]:
        """Where each instruction is in a trampoline, or 0; and whether a jump needs its bytes."""
        at = addresses - self.listing.address
        has_copy = self.has_label[at] & ~np.isin(at, self.at[self.is_head])
        copies = self.address + self.layout.positions(Places(_key(at, _BODY)))
        return copies * has_copy, self.plan.space.are_claimed(at)

    def _has_label(self, at: Array) -> Array:
        return (at >= 0) & self.has_label[np.clip(at, 0, self.listing.size)]

    def _label(self, at: Array) -> Places:
        """The trampoline of each instruction, or the instruction itself if it has none."""
        has_label = self._has_label(at)
        return Places(np.where(has_label, _key(at, _LABEL), NOWHERE), np.where(has_label, 0, at))

    def _target(self, at: Array) -> Places:
        return self._label(self.listing.targets(at))

    def _hooks_of(self, kind: int, sites: Array) -> tuple[Array, Array]:
        """Their hooks of this kind: the index of each one's site, and its code."""
        chosen = np.flatnonzero(self.hook_kinds == kind)
        chosen = chosen[np.argsort(self.hook_sites[chosen], kind="stable")]
        each = np.flatnonzero(self.marks[sites] & kind)
        first = np.searchsorted(self.hook_sites[chosen], sites[each])
        counts = np.searchsorted(self.hook_sites[chosen], sites[each], "right") - first
        return np.repeat(each, counts), self.hook_codes[chosen[ranges(first, counts)]]

    def _write_hooks(self, kind: int, sites: Array, part: int) -> None:
        each, codes = self._hooks_of(kind, sites)
        at = sites[each]
        self.layout.code(_key(at, part), codes, at + self.length[at] * (kind == AFTER))

    def _write_before(self) -> None:
        each, codes = self._hooks_of(BEFORE, self.at)
        at, is_head = self.at[each], self.is_head[each]
        resume = Places(np.where(is_head, NOWHERE, _key(at, _BODY)), at * is_head + self.length[at])
        self.layout.code(_key(at, _LABEL), codes, at, resume)
        heads = self.at[self.is_head]
        self.layout.jump(_key(heads, _BODY), Places(NOWHERE, heads), heads)

    def _write_branches(self) -> None:
        layout, at, conditions = self.layout, self.branches, self.conditions
        targets = self.listing.targets(at)
        is_odd, has_stub = conditions < 0, self.marks[at] & TAKEN != 0
        # A backward branch is mostly taken, so that path is the one to keep straight.
        is_inverted = has_stub & (targets <= at) & ~is_odd
        stubs, is_falling = self._place_stubs(at, targets, has_stub & ~is_inverted)
        stubs[is_inverted] = _key(at[is_inverted], _OWN_STUB)

        to = self._label(targets)
        jumps_on = has_stub & ~is_falling
        each, codes = self._hooks_of(TAKEN, at)
        layout.code(stubs[each], codes, targets[each])
        layout.jump(stubs[jumps_on], self._label(targets[jumps_on]), targets[jumps_on])
        keys = np.where(is_inverted, _key(at, _AFTER), np.where(has_stub, stubs, to.keys))
        offsets = np.where(has_stub, 0, to.offsets)
        layout.jump(
            _key(at[~is_odd], _BODY),
            Places(keys[~is_odd], offsets[~is_odd]),
            at[~is_odd],
            (conditions ^ is_inverted)[~is_odd],
        )
        special, codes, depths = np.array(self.special, np.int64).reshape(-1, 3).T
        for depth in (0, 8):
            sites, each = special[depths == depth], np.searchsorted(at, special[depths == depth])
            # For these branches, `$resume` stands for where they go.
            leads = Places(np.append(keys, 0)[each], np.append(offsets, 0)[each])
            layout.code(_key(sites, _BODY), codes[depths == depth], sites, leads, depth)

    def _place_stubs(self, at: Array, targets: Array, chosen: Array) -> tuple[Array, Array]:
        """Their keys, and which of them fall into their target, which saves a jump."""
        index = np.minimum(np.searchsorted(self.at, targets), len(self.at) - 1)
        is_near = chosen & (at < targets) & (targets < at + _STUB_DISTANCE)
        is_near &= self._has_label(targets) & ~self.falls_in[index]
        is_falling = np.zeros(len(at), bool)
        near = np.flatnonzero(is_near)
        is_falling[near[np.unique(targets[near], return_index=True)[1]]] = True
        dead_ends = self.at[~np.roll(self.falls_in, -1)]
        anchors = np.where(is_near, targets, dead_ends[np.searchsorted(dead_ends, at)])
        parts = np.where(is_near, _STUBS_IN + is_falling, _STUBS_OUT)
        return _key(anchors, parts, np.arange(len(at))), is_falling

    def _call_stubs(self) -> tuple[Array, Array]:
        at = _sorted(self.plan.diverted_calls)
        return at, _key(self.listing.size, 0, np.arange(len(at)))

    def _write_call_stubs(self) -> None:
        """The hooks see the stack as it was before the call; the red zone keeps the address."""
        layout, (at, keys) = self.layout, self._call_stubs()
        each, codes = self._hooks_of(BEFORE, at)
        layout.code(keys, self.stack_moves[0], at, depth=8)
        layout.code(keys[each], codes, at[each], Places(NOWHERE, (at + self.length[at])[each]))
        layout.code(keys, self.stack_moves[1], at)
        layout.jump(keys, self._target(at), at, depth=8)

    def _patch_text(self) -> bytearray:
        layout, space = self.layout, self.plan.space

        def aim(ends: Array, places: Places) -> None:
            store_distances(space.text, ends - 4, layout.positions(places) - layout.shift - ends)

        at = _sorted(self.plan.retargeted)
        aim(at + self.length[at], self._target(at))
        at, keys = self._call_stubs()
        aim(at + self.length[at], Places(keys))
        at, destinations = np.array([*space.jumps.items()], np.int64).reshape(-1, 2).T
        view(space.text)[at] = JMP
        aim(at + JUMP_SIZE, self._label(destinations))
        return space.text
