"""The public API: open a file, select instructions, attach code to them, write the result."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from rewriter._arrays import Array, view
from rewriter._files import publish, read_input
from rewriter.analysis.blocks import Block, Blocks
from rewriter.analysis.discovery import discover
from rewriter.analysis.flags import find_live_flags
from rewriter.analysis.listing import INDIRECT, Listing
from rewriter.analysis.registers import Registers
from rewriter.elf import names
from rewriter.elf.frames import read_frames
from rewriter.elf.image import (
    DF_TEXTREL,
    DT_FLAGS,
    DT_NEEDED,
    DT_TEXTREL,
    PF_R,
    PF_W,
    Image,
    align_up,
)
from rewriter.elf.marker import read_marker
from rewriter.elf.names import Function, Import, Section, Symbol
from rewriter.elf.sanitizers import sanitizer_functions
from rewriter.errors import AlreadyRewrittenError
from rewriter.instruction import Flags, Flow, Instruction
from rewriter.output.overlay import patched_file, write_overlay
from rewriter.output.regions import SiteFlag
from rewriter.output.standalone import build_standalone
from rewriter.patch import payload
from rewriter.patch.hooks import AFTER, BEFORE, INSTEAD, TAKEN, Hooks
from rewriter.patch.layout import OutOfReachError
from rewriter.patch.memory import Memory
from rewriter.patch.tactics import make_plan
from rewriter.patch.trampolines import Trampolines, write_trampolines
from rewriter.report import LeftOut, Report, Tactic
from rewriter.x86.assembly import RESUME, Code, Template
from rewriter.x86.decode import ALL_FLAGS, BRANCH, ENDBR, JUMP

Site = Instruction | int
"""An instruction, or its link-time address."""
Progress = Callable[[float], None]
"""Told how much of a rewrite is done, rising from 0 to 1."""

# Roughly how far along a rewrite is once the code is decoded, and once the sites are chosen.
_DECODED, _PLANNED, _LAID_OUT = 0.4, 0.75, 0.9
_SIGACTION_SIZE = 32
_OUT_OF_REACH = "it needs an address that is more than 2 GB from its code"
_KINDS = {"before": BEFORE, "instead": INSTEAD, "after": AFTER, "when_taken": TAKEN}
_FLAGS = [Flags(bits) for bits in range(4)]


class Rewrite:
    """The changes to one x86-64 program or library. The file itself is never changed.

    Attached code must leave the registers, the flags and the 128 bytes below the stack pointer as
    it found them, unless it means to change them or they are dead. Several pieces at one place
    run in the order in which they were attached. With `may_trap=False`, code that only a trap
    could reach is left out and reported.
    """

    def __init__(self, path: str | PathLike[str], *, progress: Progress | None = None) -> None:
        self.path = Path(path)
        self._progress = progress
        self._done = 0.0
        self._image = image = Image(self.path, read_input(self.path)).checked()
        if read_marker(image):
            raise AlreadyRewrittenError(self.path, "it is already instrumented")
        if DT_TEXTREL in image.tags or image.tags.get(DT_FLAGS, 0) & DF_TEXTREL:
            raise image.unsupported("the loader changes its code (it has text relocations)")
        self._frames = read_frames(image)
        self._listing: Listing = discover(image, self._frames, self._stage(0, _DECODED))
        self._stage(0, _DECODED)(1)
        self._registers = Registers(self._listing)
        self._hooks = Hooks(self._listing)
        self._memory = Memory(image)
        self._mode = self.path.stat().st_mode

    def instructions(self, *flows: Flow) -> Iterator[Instruction]:
        """Every instruction shown to be code, or only those of the given kinds, by address."""
        listing = self._listing
        kinds = re.escape(bytes(flow.value for flow in flows or Flow))
        for match in re.finditer(b"[" + kinds + b"]", listing.flow):
            if listing.code[match.start()]:
                yield Instruction(listing, match.start())

    def select(self, predicate: Callable[[Instruction], bool]) -> list[Instruction]:
        """The instructions for which `predicate` holds."""
        return list(filter(predicate, self.instructions()))

    def instruction(self, address: int) -> Instruction:
        """The instruction at `address`; a ValueError if none is known to start there."""
        return Instruction(self._listing, self._offset(address))

    def sections(self) -> list[Section]:
        """Those that are loaded."""
        return names.sections(self._image)

    def symbols(self) -> list[Symbol]:
        """Those that the file defines, in its static and its dynamic table, by address."""
        return names.symbols(self._image)

    def functions(self) -> list[Function]:
        """From symbols and unwind entries, by address. `main` has its name even if stripped."""
        return names.functions(self._image, self._frames)

    def imports(self) -> list[Import]:
        """The symbols that the loader looks up for it."""
        return names.imports(self._image)

    def blocks(self) -> Iterator[Block]:
        """Every basic block, by address."""
        return iter(self.all_blocks())

    def all_blocks(self) -> Blocks:
        """The same as arrays, which is many times faster for a large file."""
        return Blocks(self._listing)

    def sizes_at(self, addresses: Array) -> Array:
        """The size of the instruction at each address."""
        return view(self._listing.length)[self._offsets(addresses)]

    def flows_at(self, addresses: Array) -> Array:
        """The value of the `Flow` of the instruction at each address."""
        return view(self._listing.flow)[self._offsets(addresses)]

    def are_in_sanitizer(self, addresses: Array) -> Array:
        """Whether each address is in the runtime of a sanitizer that is linked into a program."""
        spans = [range(0), *sanitizer_functions(self._image)]
        starts, stops = np.array([(span.start, span.stop) for span in spans]).T
        return addresses < stops[np.searchsorted(starts, addresses, "right") - 1]

    def live_flags_at(self, addresses: Array) -> Array:
        """The value of `live_flags` at each address."""
        return self._live_flags[np.clip(addresses - self._listing.address, -1, self._listing.size)]

    def live_flags(self, address: int) -> Flags:
        """The flags that the code from `address` on may read before it sets them."""
        at = address - self._listing.address
        return _FLAGS[self._live_flags[at] if self._listing.is_code(at) else ALL_FLAGS]

    def dead_register(self, address: int) -> str | None:
        """A register, such as `rax`, that the code from `address` on sets before it reads it."""
        return self._registers.find_dead(address - self._listing.address)

    def before(self, site: Site, code: Code, *, may_trap: bool = True) -> None:
        """Run `code` whenever control reaches the instruction."""
        self._attach(BEFORE, self._offset(site), code, may_trap)

    def after(self, site: Site, code: Code, *, may_trap: bool = True) -> None:
        """Run `code` when the instruction falls through: a call returns, a branch is not taken."""
        self._attach(AFTER, self._offset(site), code, may_trap)

    def when_taken(self, site: Site, code: Code, *, may_trap: bool = True) -> None:
        """Run `code` when a direct jump or branch goes to its target."""
        self._attach(TAKEN, self._offset(site), code, may_trap)

    def instead(self, site: Site, code: Code, *, may_trap: bool = True) -> None:
        """Run `code` in place of the instruction, and go on with the next one."""
        self._attach(INSTEAD, self._offset(site), code, may_trap)

    def attach_all(
        self,
        when: Literal["before", "instead", "after", "when_taken"],
        sites: Array,
        template: Template,
        /,
        **addresses: Array | int,
    ) -> None:
        """What the method `when` does with `may_trap=False`, for an array of addresses.

        Each of the template's names gets one address, or an array with one for each site.
        """
        kinds, at = np.full(len(sites), _KINDS[when]), self._offsets(sites)
        shape, targets = template._bind_all(len(sites), addresses)
        flows = view(self._listing.flow)[at]
        for index in np.unique(flows, return_index=True)[1]:
            self._check(_KINDS[when], int(at[index]), targets[index].tolist())
        endbrs = np.flatnonzero(flows == ENDBR)
        kinds[endbrs], at[endbrs] = BEFORE, list(map(self._after_endbr, at[endbrs].tolist()))
        codes = self._hooks.codes.add_many(shape, targets)
        self._hooks.add_many(kinds[at >= 0], at[at >= 0], codes[at >= 0])

    def chain(self, start: int, end: int) -> None:
        """Let trampolines run the instructions in [start, end) too, rather than jump back.

        This changes only speed: where hooks are dense, it saves two jumps for each.
        """
        first, stop = self._offset(start), end - self._listing.address
        last = self._listing.code.rfind(1, first, max(stop, first + 1))
        stop = last + self._listing.length[last]
        self._hooks.chained[first:stop] = b"\1" * (stop - first)

    def allocate(self, size: int) -> int:
        """The address of `size` new bytes: writable, zeroed and aligned to 16."""
        if size <= 0:
            raise ValueError("the size must be positive")
        return self._memory.variable(size)

    def constant(self, data: bytes) -> int:
        """The address of a read-only copy of `data`, aligned to 16."""
        return self._memory.constants().append(data)

    def counters(self, count: int) -> int:
        """The address of the file's `count` hit counters, which fuzzers find and share."""
        memory = self._memory
        if memory.counters:
            raise ValueError("a file has only one array of counters")
        if not count:
            return 0
        memory.counters = memory.add(".rewriter.counters", PF_R | PF_W, bytes(count))
        return memory.counters.address

    def hook_slot(self) -> int:
        """The address of the file's hook slot: 8 zero bytes that a runtime finds and fills."""
        self._memory.hook_slot = self._memory.hook_slot or self.allocate(8)
        return self._memory.hook_slot

    def embed(self, library: str | PathLike[str]) -> dict[str, int]:
        """Copy a self-contained shared object into the output; return its symbols' addresses.

        No loader sees it, so it can have no relocations: build it with
        `-shared -fPIC -nostdlib -Wl,-Bsymbolic`, and keep no pointers in initialised data.
        """
        return payload.embed(self._memory, Path(library))

    def call(self, function: int, argument: Site | None = None) -> Code:
        """Code that calls `void function(struct rewriter_registers *, void *argument)`.

        All registers, flags and the red zone are saved around the call. `argument` is a link-time
        address, by default the function's own, and arrives as the run-time address.
        """
        if isinstance(argument, Instruction):
            argument = argument.address
        return payload.call(self._memory, function, function if argument is None else argument)

    def write(self, output: str | PathLike[str], *, needed: Sequence[str] = ()) -> Report:
        """Write a standalone file with the input's mode, whole or not at all.

        `needed` names further libraries for the loader to load with it.
        """
        image, memory = self._image, self._memory
        if self._hooks.may_trap and not memory.previous_trap_action:
            memory.previous_trap_action = memory.variable(_SIGACTION_SIZE)
        trampolines, report = self._patch()
        patched = patched_file(image, self._listing, trampolines)
        try:
            pieces = build_standalone(image, patched, self._frames, memory, trampolines, needed)
        except struct.error as error:
            raise image.unsupported(_OUT_OF_REACH) from error
        # The copy belongs to whoever makes it, so it must not be set-user-ID.
        publish(self.path, Path(output), pieces, self._mode & 0o777)
        self._stage(0, 1)(1)
        return report

    def _table(self, make: Callable[[int], bytes]) -> int:
        """A constant that holds its own address."""
        return self.constant(make(align_up(self._memory.constants().end, 16)))

    def _call(self, function: int, argument: int, may_leave: bool) -> Code:
        return payload.call(self._memory, function, argument, may_leave)

    @cached_property
    def _has_glibc(self) -> bool:
        needed = self._image.strings(DT_NEEDED)
        return bool(needed) and not any(name == "libc.so" or "musl" in name for name in needed)

    def _link(self, library: Path, shown: Path) -> payload.Embedded:
        """As `embed`, for a caller that has the relocations done at start-up."""
        image = Image(shown, read_input(library)).checked()
        embedded = payload.link(self._memory, image)
        if self._has_glibc:
            return embedded
        for name in (each.name for each in embedded.relocations if each.name and not each.is_weak):
            cause = f"it needs {name.decode()}, but {self.path} is not linked to glibc dynamically"
            raise image.unsupported(cause)
        return embedded._replace(needed=[])

    def _at_start(self, function: int, argument: int) -> None:
        """Calls `function(argc, argv, envp, argument)` as the file is loaded."""
        self._memory.initialisers.append((function, argument))

    def _add_landing(self, address: int) -> bool:
        """Lets attached code jump there. False if no instruction is known to start there."""
        at = address - self._listing.address
        if self._listing.is_code(at):
            self._listing.landing[at] |= INDIRECT
        return self._listing.is_code(at)

    def _write_overlay(self, output: Path, comparisons: Array, marks: bytes, sites: Array) -> None:
        trampolines, _ = self._patch()
        comparisons = comparisons[comparisons < 2**32]
        copies, are_claimed = trampolines.copies(comparisons)
        copies = np.where((copies > 0) & (copies < 2**31), copies, 0) + are_claimed * 2**31
        tables = [*(each.astype("<u4").tobytes() for each in (comparisons, copies)), marks]
        copies, are_claimed = trampolines.copies(sites["address"].astype(np.int64))
        has_copy = (copies > 0) & (copies < 2**32)
        sites["copy"] = np.maximum.accumulate(copies * has_copy)
        sites["flags"] = (
            sites["flags"] | has_copy * SiteFlag.HAS_COPY | are_claimed * SiteFlag.OVERWRITTEN
        )
        tables.append(sites.tobytes())
        write_overlay(self._image, self._listing, self._memory, trampolines, tables, output)

    def _offset(self, site: Site) -> int:
        address = site if isinstance(site, int) else site.address
        at = address - self._listing.address
        if not self._listing.is_code(at):
            raise ValueError(f"no instruction of {self.path} is known to start at {address:#x}")
        return at

    @cached_property
    def _live_flags(self) -> Array:
        return find_live_flags(self._listing)

    def _offsets(self, addresses: Array) -> Array:
        at = np.clip(
            np.asarray(addresses, np.int64) - self._listing.address, -1, self._listing.size
        )
        for index in np.flatnonzero(view(self._listing.code)[at] == 0):
            self._offset(int(addresses[index]))
        return at

    def _check(self, kind: int, at: int, targets: Sequence[int]) -> None:
        flow = self._listing.flow[at]
        if kind == AFTER and flow > BRANCH:
            raise ValueError(f"nothing runs after {Instruction(self._listing, at)}")
        if kind == TAKEN and flow not in (BRANCH, JUMP):
            raise ValueError(f"{Instruction(self._listing, at)} is not a direct jump or branch")
        if kind != BEFORE and RESUME in targets:
            raise ValueError("$resume is defined only in code that runs before an instruction")

    def _attach(self, kind: int, at: int, code: Code, may_trap: bool) -> None:
        self._check(kind, at, code.targets)
        if self._listing.flow[at] == ENDBR:
            kind, at = BEFORE, self._after_endbr(at)
        if at >= 0:
            self._hooks.add(kind, at, code, may_trap)

    def _after_endbr(self, at: int) -> int:
        """It must stay first at its address, and it does nothing, so a hook can follow it. Returns
        -1 if the hook has to be left out."""
        listing = self._listing
        following = at + listing.length[at]
        if listing.code[following] and not listing.landing[following]:
            return following
        reason = "a jump target follows this endbr64"
        self._hooks.declined.append(LeftOut(listing.address + at, reason))
        return -1

    def _patch(self) -> tuple[Trampolines, Report]:
        listing, hooks, memory = self._listing, self._hooks, self._memory
        plan = make_plan(listing, hooks)
        self._stage(0, _PLANNED)(1)
        try:
            trampolines = write_trampolines(listing, hooks, plan, memory.next_page)
        except OutOfReachError as error:
            raise self._image.unsupported(_OUT_OF_REACH) from error
        self._stage(0, _LAID_OUT)(1)
        return trampolines, Report(
            wanted=len(hooks) + len(hooks.declined),
            left_out=tuple(sorted(hooks.declined + plan.left_out, key=lambda out: out.address)),
            tactics={tactic: plan.tactics[tactic] for tactic in Tactic if plan.tactics[tactic]},
            counters=len(memory.counters.data) if memory.counters else 0,
        )

    def _stage(self, start: float, end: float) -> Progress:
        """Map a stage's own progress into the whole, and pass on each further hundredth."""

        def advance(fraction: float) -> None:
            done = start + fraction * (end - start)
            if self._progress and (done >= self._done + 0.01 or done == 1):
                self._done = done
                self._progress(done)

        return advance
