"""Filling in a `Listing`, with each doubt resolved on the safe side.

Code is underestimated: only what control flow reaches from a declared function is ever patched.
Landings are overestimated: whatever could be a pointer or a branch, in code or not, makes one.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import pairwise, product

import numpy as np

from rewriter._arrays import unaligned, view
from rewriter.analysis import indirect
from rewriter.analysis.blobs import find_blobs
from rewriter.analysis.listing import BRANCHED, COMPUTED, INDIRECT, RETURNED, Listing
from rewriter.analysis.sweep import sweep
from rewriter.elf.frames import Frames
from rewriter.elf.image import Image
from rewriter.elf.pointers import read_pointers
from rewriter.x86.decode import (
    BRANCH,
    CALL,
    DIRECT,
    INVALID,
    JUMP,
    JUMP_INDIRECT,
    NOP,
    PLAIN,
    RETURN,
    SYSCALL,
    TRAP,
)
from rewriter.x86.relocate import INT3

# Without function bounds, how far a jump may be from the instruction that names its table.
_TABLE_DISTANCE = 512
# How much of the code an instruction that reads it is taken to read.
_READ_SIZE = 8
_NEVER_FAULTS = re.compile(r"[^\[]*(\[(rsp|rip|r14)\b.*|fs:.*)?")
_SIGNAL_RESTORER = re.compile(re.escape(bytes.fromhex("48c7c00f000000 0f05")))
_GO_PADDING = re.compile(rb"\xcc+")
_GAP = re.compile(rb"\x00+")


def discover(image: Image, frames: Frames, progress: Callable[[float], None]) -> Listing:
    return _Discovery(image, frames).run(progress)


class _Discovery:
    def __init__(self, image: Image, frames: Frames) -> None:
        self.image = image
        self.frames = frames
        self.listing = listing = Listing(image)
        base = listing.address
        self.pointers = read_pointers(image, base, base + listing.size)
        self.pads = {pad - base for pad in frames.landing_pads}
        self.starts: set[int] = set()
        self.described_restorers: set[int] = set()
        self._declare_functions(frames)
        self.ends = {end for _, end in listing.functions}
        self.in_function = listing.new_map()
        for start, end in listing.functions:
            self.in_function[start:end] = b"\1" * (end - start)
        self.references: list[tuple[int, int]] = []  # (instruction, the offset that it names)
        self.referents: set[int] = set()
        self.off_grid: list[int] = []  # instructions that may overlap others
        self.jumps: list[int] = []

    def run(self, progress: Callable[[float], None]) -> Listing:
        self._sweep()
        progress(0.3)
        self._collect_references()
        entries = {entry - self.listing.address for entry in self.pointers.entries}
        for blob in find_blobs(self.listing, self.frames, entries):
            self.listing.flow[blob.start : blob.stop] = bytes([INVALID]) * len(blob)
        self._enter(self.pads | entries)
        declared = sorted(self.starts)
        for first in range(0, len(declared), step := len(declared) // 20 + 1):
            self._reach(declared[first : first + step])
            progress(0.3 + 0.4 * first / len(declared))
        self._follow_indirect_flow()
        # The cold part of a function is declared like a function, but only branches lead to it.
        self._enter([start for start in declared if not self.listing.jumps_in[start]])
        self._mark_computed_jumps()
        self._mark_unknown_branches()
        self._fix_shared_bytes()
        self._find_padding()
        if self.listing.inspects_pc:
            self._anchor_faulting_instructions()
        return self.listing

    def _declare_functions(self, frames: Frames) -> None:
        listing, base = self.listing, self.listing.address
        bounds = {start - base: size for start, size in self.pointers.functions.items()}
        for frame in frames.frames:
            # A signal frame's entry starts a byte early, since unwinders look before the address.
            start = frame.start + frame.is_signal_frame
            if frame.end > start:
                bounds[start - base] = frame.end - start
            if frame.is_signal_frame:
                self.described_restorers.add(start - base)
        end = 0
        for start, size in sorted(bounds.items()):
            section = listing.range_at(start)
            if section is None or start + base in self.pointers.objects:
                continue
            self.starts.add(start)
            if size and start >= end:
                end = min(start + size, section[1])
                listing.functions.append((start, end))

    def _sweep(self) -> None:
        listing = self.listing
        edges = sorted(self.starts | self.ends | {edge for span in listing.ranges for edge in span})
        self.off_grid += sweep(
            listing, [each for each in pairwise(edges) if listing.range_at(each[0])]
        )
        self.jumps = sorted(listing.indirect_jumps)

    def _collect_references(self) -> None:
        listing = self.listing
        users = np.array(listing.rip_users, np.int64)
        self.references = list(
            zip(listing.rip_users, listing.referents(users).tolist(), strict=True)
        )
        if not self.image.is_position_independent:
            self._collect_absolute_references()
        self.referents = {referent for _, referent in self.references}

    def _collect_absolute_references(self) -> None:
        """At a fixed address, an immediate or displacement can be a pointer."""
        listing, low, high = self.listing, self.image.start, self.image.end
        at = np.flatnonzero(view(listing.length) >= 5)
        at = at[~np.isin(view(listing.flow)[at], DIRECT)]
        end = at + view(listing.length)[at]
        is_movabs = (end - at == 10) & (view(listing.data)[at + 1] & 0xF8 == 0xB8)
        wide, narrow = (
            unaligned(listing.data, "<i8")[end - 8],
            unaligned(listing.data, "<u4")[end - 4],
        )
        value = np.where(is_movabs, wide, narrow)
        found = (low <= value) & (value < high) & (at + view(listing.displacement)[at] != end - 4)
        referents = value[found] - listing.address
        self.references += zip(at[found].tolist(), referents.tolist(), strict=True)

    def _enter(self, roots: Iterable[int]) -> None:
        listing = self.listing
        pending = sorted(root for root in roots if 0 <= root < listing.size)
        for root in pending:
            listing.landing[root] |= INDIRECT
        self._reach(pending)

    def _reach(self, pending: list[int]) -> None:
        """Mark as code all that control reaches directly from `pending`."""
        listing = self.listing
        code, length, flows, landing = listing.code, listing.length, listing.flow, listing.landing
        jumps_in, movable, size = listing.jumps_in, listing.movable, listing.size
        while pending:
            start = at = pending.pop()
            if code[at]:
                continue
            anchored = []
            while not code[at] and (length[at] or self._decode_off_grid(at)):
                flow = flows[at]
                if flow <= NOP:
                    code[at] = 1
                    at += length[at]
                    continue
                if flow == INVALID:
                    break
                code[at] = 1
                here = at
                at += length[at]
                if CALL <= flow <= JUMP and 0 <= (target := listing.target(here)) < size:
                    if not code[target]:
                        pending.append(target)
                    if flow == CALL:
                        landing[target] |= INDIRECT
                        self.starts.add(target)
                    else:
                        landing[target] |= BRANCHED
                        jumps_in[target] = 2 if jumps_in[target] else 1
                if flow == BRANCH:
                    continue
                if not BRANCH < flow <= RETURN:
                    anchored.append(here)
                if flow > BRANCH:
                    break
                if flow >= TRAP:
                    landing[at] |= RETURNED
                if flow >= SYSCALL and self._may_not_return(here, at):
                    break
            listing.covered[start:at] = movable[start:at] = b"\1" * (at - start)
            for here in anchored:
                movable[here : here + length[here]] = bytes(length[here])

    def _may_not_return(self, at: int, following: int) -> bool:
        """Data or padding can come straight after a call to `exit`."""
        listing = self.listing
        if following in self.ends or listing.data[at] == listing.data[following] == INT3:
            return True
        if self.in_function[at]:
            return following in self.referents
        is_named = (
            following in self.referents or following + listing.address in self.pointers.labels
        )
        return is_named or not indirect.is_plausible(listing, following)

    def _decode_off_grid(self, at: int) -> bool:
        """The linear sweep lost step here, over data or where a jump skips a prefix."""
        section = self.listing.range_at(at)
        if section is None:
            return False
        stop = self.listing.sweep(at, section[1])
        self.off_grid += self.listing.starts(at, stop)
        return True

    def _follow_indirect_flow(self) -> None:
        listing, base = self.listing, self.listing.address
        stored = {address - base for address in self.pointers.labels | self.pointers.guesses}
        named = {referent for referent in self.referents if 0 <= referent < listing.size}
        ordered = sorted(self.referents, key=lambda referent: (referent % 8, referent))
        tables = {
            table: targets
            for table, following in pairwise([*ordered, -1])
            if (targets := indirect.jump_table(self.image, listing, table, following))
        }
        for at in stored | named:
            if listing.length[at]:
                listing.landing[at] |= INDIRECT
        for table, targets in tables.items():
            kind = INDIRECT
            for entry, target in targets.items():
                if entry != table and entry in tables:
                    kind = COMPUTED  # Most likely this is the next table, misread.
                listing.landing[target] |= kind

        self._enter([at for at in stored if self._is_label(at)])
        users = [(at, table) for at, table in self.references if table in tables]
        if listing.inspects_pc:
            # Go's method tables hold offsets, which cannot be told from numbers.
            ends = (base + padding.end() for padding in _GO_PADDING.finditer(listing.data))
            named |= {end - base for end in ends if not end % 32}
        unnamed = [at for at in sorted(stored | named) if not listing.function_at(at)]
        while True:
            roots = [
                target
                for at, table in users
                if listing.code[at] and self._has_jump_near(at)
                for target in tables[table].values()
                if not listing.code[target] and self._is_case(at, target)
            ]
            users = [(at, table) for at, table in users if not listing.code[at]]
            unnamed = [at for at in unnamed if not listing.covered[at]]
            roots += [at for at in unnamed if self._is_unnamed_function(at)]
            if not roots:
                return
            self._reach(roots)

    def _jumps_between(self, start: int, end: int) -> list[int]:
        return self.jumps[bisect_left(self.jumps, start) : bisect_left(self.jumps, end)]

    def _has_jump_near(self, at: int) -> bool:
        start, end = self.listing.function_at(at) or (at, at + _TABLE_DISTANCE)
        return bisect_left(self.jumps, start) < bisect_left(self.jumps, end)

    def _is_label(self, at: int) -> bool:
        """Whether a pointer in data is the target of a computed `goto` or of a switch."""
        listing = self.listing
        if listing.code[at] or at in self.referents or not listing.function_at(at):
            return False
        return self._has_jump_near(at) and self._is_block(at)

    def _is_case(self, user: int, target: int) -> bool:
        listing = self.listing
        if listing.function_at(user) and not listing.function_at(target):
            return False
        return self._is_block(target)

    def _is_block(self, at: int) -> bool:
        return not self.listing.covered[at] and indirect.is_plausible(self.listing, at)

    def _is_unnamed_function(self, at: int) -> bool:
        if at + self.listing.address in self.pointers.objects:
            return False
        return indirect.looks_like_function(self.listing, at, self.starts)

    def _mark_computed_jumps(self) -> None:
        """A function that adds to one of its own addresses may jump to any of its instructions."""
        listing = self.listing
        starts = [0, *sorted(self.starts), listing.size]
        bases: dict[tuple[int, int], set[int]] = {}
        for at, referent in self.references:
            if 0 <= referent < listing.size and listing.code[at]:
                index = bisect_left(starts, at + 1)
                start, end = listing.function_at(at) or (starts[index - 1], starts[index])
                if start <= referent < end and self._jumps_between(start, end):
                    bases.setdefault((start, end), set()).add(referent)
        self.references.sort()
        for start, end in sorted(bases):
            if labels := self._tabled_labels(start, end, bases[start, end]):
                self._enter(labels)
                continue
            jumps = self._jumps_between(start, end)
            if not any(listing.code[at] and indirect.is_computed(listing, at) for at in jumps):
                continue
            for at in listing.starts(start, end):
                listing.landing[at] |= COMPUTED
            if listing.function_at(start) and not self._holds_table(start, end):
                blocks = indirect.after_dead_ends(listing, start, end)
                self._enter([at for at in blocks if self._is_block(at)])

    def _tabled_labels(self, start: int, end: int, bases: set[int]) -> set[int]:
        listing, references = self.listing, self.references
        inside = references[bisect_left(references, (start,)) : bisect_left(references, (end,))]
        tables = {referent for _, referent in inside if not listing.range_at(referent)}
        return {
            label
            for table, base in product(tables, bases)
            for label in indirect.label_table(self.image, listing, table, base)
            if listing.code[label] or (listing.function_at(label) and self._is_block(label))
        }

    def _holds_table(self, start: int, end: int) -> bool:
        listing = self.listing
        named = (at for at in range(start, end) if at in self.referents)
        return INVALID in listing.flow[start:end] or not all(
            indirect.is_plausible(listing, at) for at in named
        )

    def _mark_unknown_branches(self) -> None:
        """Bytes that were not shown to be code may be code all the same."""
        listing = self.listing
        at = np.array(listing.branches, np.int64)
        targets = listing.targets(at[view(listing.covered)[at] == 0])
        targets = targets[(targets >= 0) & (targets < listing.size)]
        view(listing.landing)[targets[view(listing.length)[targets] != 0]] |= INDIRECT

    def _fix_shared_bytes(self) -> None:
        """Leave alone the bytes that do more than run as one instruction."""
        listing = self.listing
        for at in self.off_grid:
            if listing.code[at] and len(self._overlapping(at, at + listing.length[at])) > 1:
                self._fix(at, at + listing.length[at])
        users = np.array(listing.rip_users, np.int64)
        referents = listing.referents(users)
        for at in users[(referents >= 0) & (referents < listing.size)].tolist():
            if listing.code[at] and not listing.is_lea(at):
                referent = listing.referent(at)
                self._fix(referent, referent + _READ_SIZE)
        # Unwinders and debuggers recognise a signal restorer by its bytes, if it has no rules.
        for restorer in _SIGNAL_RESTORER.finditer(listing.data):
            if restorer.start() not in self.described_restorers:
                self._fix(*restorer.span())
        for address in self.pointers.watched:
            self._fix(address - listing.address, address - listing.address + 1)
        for address, size in self.pointers.objects.items():
            start = address - listing.address
            self._fix(start, min(start + size, listing.size))

    def _overlapping(self, start: int, end: int) -> list[int]:
        listing = self.listing
        nearby = range(max(start - 14, 0), end)
        return [at for at in nearby if listing.code[at] and at + listing.length[at] > start]

    def _fix(self, start: int, end: int) -> None:
        listing = self.listing
        listing.fixed[start:end] = b"\1" * (end - start)
        for at in self._overlapping(start, end):
            size = listing.length[at]
            listing.fixed[at : at + size] = b"\1" * size
            listing.movable[at : at + size] = bytes(size)
            listing.landing[at + size] |= RETURNED

    def _find_padding(self) -> None:
        listing = self.listing
        for low, high in listing.ranges:
            for gap in _GAP.finditer(listing.covered, low, high):
                start, end = gap.span()
                if start > low and listing.previous(start) is None and self._is_padding(start, end):
                    listing.padding[start:end] = b"\1" * (end - start)
                else:
                    listing.landing[end] |= INDIRECT
        for start, end in listing.between_sections:
            if listing.previous(start) is None and not any(listing.data[start:end]):
                listing.padding[start:end] = b"\1" * (end - start)

    def _is_padding(self, at: int, end: int) -> bool:
        listing = self.listing
        if 1 in listing.fixed[at:end]:
            return False
        while at < end and not listing.landing[at]:
            if listing.flow[at] != NOP and listing.data[at] != INT3:
                return False
            at += listing.length[at] or 1
        return at == end

    def _anchor_faulting_instructions(self) -> None:
        """Only the stack, globals and the goroutine's own record (r14) are sure to be mapped."""
        listing = self.listing
        for match in re.finditer(b"\1", listing.code):
            at = match.start()
            if listing.flow[at] in (PLAIN, JUMP_INDIRECT):
                mnemonic, operands = listing.text(at)
                if mnemonic != "lea" and not _NEVER_FAULTS.fullmatch(operands):
                    listing.movable[at : at + listing.length[at]] = bytes(listing.length[at])
