"""Writing the trampolines of a plan, in the order of the original code, and the jumps to them."""

import re
import struct
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rewriter.analysis.listing import Listing
from rewriter.patch.hooks import Hooks
from rewriter.patch.tactics import Plan
from rewriter.x86 import relocate
from rewriter.x86.assembly import RESUME, Code, assemble
from rewriter.x86.decode import BRANCH, CALL, CALL_INDIRECT, ENDBR, JUMP, RETURN
from rewriter.x86.relocate import JMP, JMP_SHORT, JUMP_SIZE, SHORT_JUMP_SIZE

_RUN = re.compile(rb"\x01+")
_REL32 = struct.Struct("<i")
_JMP = bytes([JMP])
_PAIRED = (CALL, CALL_INDIRECT, RETURN)
# A branch's `taken` hooks wait at most this far for a place where nothing falls through.
_STUB_DISTANCE = 4096


@dataclass
class Trampolines:
    address: int
    code: bytearray
    text: bytearray  # the listing's bytes, patched
    traps: list[tuple[int, int]]  # (address of an int3, address to continue at)
    # Triples: from this offset in `code` on, the program counter plus this much is the original
    # address, and this many bytes are pushed on the original stack.
    origins: "array[int]"
    unbalances_calls: bool  # whether a shadow stack would reject them


def write_trampolines(
    listing: Listing, hooks: Hooks, plan: Plan, address: int, progress: Callable[[float], None]
) -> Trampolines:
    return _Writer(listing, hooks, plan, address).run(progress)


class _Writer:
    """Positions count from the start of the trampolines, and offsets from that of the listing."""

    def __init__(self, listing: Listing, hooks: Hooks, plan: Plan, address: int) -> None:
        self.listing = listing
        self.hooks = hooks
        self.plan = plan
        self.address = address
        self.shift = listing.address - address  # turns an offset into a position
        self.out = bytearray()
        self.origins = array("q")
        self.labels: dict[int, int] = {}
        self.links = array("q")  # pairs: the end of a rel32, and the offset that it leads to
        # By target: the end of a branch's rel32, and the hooks that run on the way there.
        self.stubs: dict[int, list[tuple[int, list[Code]]]] = {}
        self.unbalances_calls = any(listing.flow[at] in _PAIRED for at in hooks.instead)

        self.present = bytearray(plan.space.moved)
        for at in plan.heads:
            self.present[at : at + listing.length[at]] = b"\1" * listing.length[at]
        self.wanted = listing.new_map()  # 1 where something may jump to the trampoline
        for at in (*plan.space.jumps.values(), *plan.traps):
            self.wanted[at] = 1
        for at in listing.branches:
            if listing.code[at] and 0 <= (target := listing.target(at)) < listing.size:
                self.wanted[target] = 1
        self.special = bytearray(self.wanted)  # 1 where copying the bytes is not enough
        for table in (*hooks.tables(), listing.rip_users):
            for at in table:
                self.special[at] = 1

    def run(self, progress: Callable[[float], None]) -> Trampolines:
        for run in _RUN.finditer(self.present):
            self._write_run(*run.span())
            self._flush_stubs(run.end())
            progress(run.end() / self.listing.size)
        self._flush_stubs(None)
        call_stubs = {at: self._write_call_stub(at) for at in sorted(self.plan.diverted_calls)}
        for end, target in zip(self.links[::2], self.links[1::2], strict=True):
            _REL32.pack_into(self.out, end - 4, self._position(target) - end)
        base = self.listing.address
        traps = sorted((base + at, self.address + self.labels[at]) for at in self.plan.traps)
        text = self._patch_text(call_stubs)
        return Trampolines(self.address, self.out, text, traps, self.origins, self.unbalances_calls)

    def _position(self, at: int) -> int:
        return self.labels.get(at, at + self.shift)

    def _patch_text(self, call_stubs: dict[int, int]) -> bytearray:
        listing, text = self.listing, self.plan.space.text
        positions = {at: self._position(listing.target(at)) for at in self.plan.retargeted}
        for at, position in (positions | call_stubs).items():
            end = at + listing.length[at]
            _REL32.pack_into(text, end - 4, position - self.shift - end)
        for at, destination in self.plan.space.jumps.items():
            text[at] = JMP
            _REL32.pack_into(text, at + 1, self.labels[destination] - self.shift - at - JUMP_SIZE)
        return text

    def _write_run(self, at: int, stop: int) -> None:
        listing, special, out = self.listing, self.special, self.out
        length, flows = listing.length, listing.flow
        is_reached = False
        while at < stop:
            if not is_reached:
                at = self._next_wanted(at, stop)
                if at == stop:
                    return
                self._write_stubs_into(at)
            if special[at] or flows[at] > ENDBR:
                is_reached = self._write_instruction(at)
                at += length[at]
                continue
            start = at
            while at < stop and not special[at] and flows[at] <= ENDBR:
                at += length[at]
            self._mark(start)
            out += listing.data[start:at]
        if is_reached:
            self._mark(stop)
            self._jump(stop)

    def _next_wanted(self, at: int, stop: int) -> int:
        while (at := self.wanted.find(1, at, stop)) >= 0:
            if self.listing.code[at]:
                return at
            at += 1
        return stop

    def _write_instruction(self, at: int) -> bool:
        """Return whether control falls out of what was written."""
        listing, hooks = self.listing, self.hooks
        flow, end = listing.flow[at], at + listing.length[at]
        if self.wanted[at]:
            self.labels[at] = len(self.out)
        if at in hooks.before:
            self._write_before(at, hooks.before[at])
        if at in self.plan.heads:
            self._mark(at)
            self.out += _JMP + _REL32.pack(at + self.shift - len(self.out) - JUMP_SIZE)
            return False
        if at in hooks.instead:
            self._write_codes(hooks.instead[at], at)
        elif flow == BRANCH:
            self._write_branch(at)
        elif flow == JUMP:
            self._write_codes(hooks.taken.get(at, ()), at)
            self._mark(at)
            self._jump(listing.target(at))
        elif flow in (CALL, CALL_INDIRECT):
            if at not in hooks.after:
                self._write_emulated_call(at)
                return False
            self._write_codes([relocate.real_call(listing, at)], at)
        else:
            self._copy(at)
        if flow > BRANCH and at not in hooks.instead:
            return False
        if at in hooks.after:
            self._write_codes(hooks.after[at], end)
        return True

    def _write_before(self, at: int, codes: list[Code]) -> None:
        if at in self.plan.heads:
            resume = at + self.shift
        else:
            resume = len(self.out) + sum(len(code.shape.data) for code in codes)
        self._write_codes(codes, at, resume + self.listing.length[at])

    def _copy(self, at: int) -> None:
        listing, out = self.listing, self.out
        self._mark(at)
        start = len(out)
        out += listing.data[at : at + listing.length[at]]
        if field := listing.displacement[at]:
            _REL32.pack_into(out, start + field, listing.referent(at) + self.shift - len(out))

    def _write_branch(self, at: int) -> None:
        listing, out = self.listing, self.out
        target, codes = listing.target(at), self.hooks.taken.get(at)
        condition = relocate.condition(listing, at)
        self._mark(at)
        if not codes:
            if condition is None or not self._try_short(0x70 | condition, target):
                self._link(relocate.long_branch(listing, at), target)
            return
        size = sum(len(code.shape.data) for code in codes)
        if target <= at and condition is not None and size + JUMP_SIZE < 128:
            # A backward branch is mostly taken, so that path is the one to keep straight.
            out += bytes((0x70 | condition ^ 1, 0))
            start = len(out)
            self._write_stub(codes, target)
            out[start - 1] = len(out) - start
        else:
            out += relocate.long_branch(listing, at) + bytes(4)
            self.stubs.setdefault(target, []).append((len(out), codes))

    def _write_stub(self, codes: list[Code], target: int) -> None:
        self._write_codes(codes, target)
        self._mark(target)
        self._jump(target)

    def _aim_here(self, end: int) -> None:
        _REL32.pack_into(self.out, end - 4, len(self.out) - end)

    def _write_stubs_into(self, target: int) -> None:
        """Nothing falls into `target`, so one of its stubs can, which saves a jump."""
        stubs = self.stubs.pop(target, None)
        if stubs:
            for end, codes in stubs[1:]:
                self._aim_here(end)
                self._write_stub(codes, target)
            self._aim_here(stubs[0][0])
            self._write_codes(stubs[0][1], target)

    def _flush_stubs(self, at: int | None) -> None:
        """Write the stubs that have no target coming soon after `at` to wait for."""
        for target in list(self.stubs):
            if at is None or not at <= target < at + _STUB_DISTANCE:
                for end, codes in self.stubs.pop(target):
                    self._aim_here(end)
                    self._write_stub(codes, target)

    def _write_call_stub(self, at: int) -> int:
        """The hooks see the stack as it was before the call; the red zone keeps the address."""
        position = len(self.out)
        resume = at + self.listing.length[at] + self.shift
        self._write_codes([assemble("lea rsp, [rsp + 8]")], at, depth=8)
        self._write_codes([*self.hooks.before[at], assemble("lea rsp, [rsp - 8]")], at, resume)
        self._mark(at, 8)
        self._jump(self.listing.target(at))
        return position

    def _write_emulated_call(self, at: int) -> None:
        push, rest = relocate.emulated_call(self.listing, at)
        self._write_codes([push], at)
        self._write_codes([rest], at, depth=8)
        self.unbalances_calls = True

    def _write_codes(self, codes: Iterable[Code], at: int, resume: int = 0, depth: int = 0) -> None:
        out = self.out
        for shape, targets in codes:
            start = len(out)
            out += shape.data
            for (offset, end), target in zip(shape.fields, targets, strict=True):
                position = resume if target == RESUME else target - self.address
                _REL32.pack_into(out, start + offset, position - start - end)
            for offset, pc, pushed in shape.steps:
                self.origins.extend((start + offset, at + self.shift - start - pc, depth + pushed))

    def _mark(self, at: int, depth: int = 0) -> None:
        position = len(self.out)
        self.origins.extend((position, at + self.shift - position, depth))

    def _jump(self, target: int) -> None:
        if not self._try_short(JMP_SHORT, target):
            self._link(_JMP, target)

    def _try_short(self, opcode: int, target: int) -> bool:
        if target not in self.labels:
            return False
        distance = self.labels[target] - len(self.out) - SHORT_JUMP_SIZE
        if distance >= -128:
            self.out += bytes((opcode, distance & 0xFF))
        return distance >= -128

    def _link(self, opcode: bytes, target: int) -> None:
        self.out += opcode + bytes(4)
        self.links.extend((len(self.out), target))
