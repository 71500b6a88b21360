"""Assembling a standalone ELF file: the added areas, start-up code, marker and unwind table."""

import copy
import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

from rewriter.elf.frames import Frames
from rewriter.elf.image import (
    DT_DEBUG,
    DT_FLAGS_1,
    DT_INIT,
    DT_NEEDED,
    DT_STRSZ,
    DT_STRTAB,
    DYNAMIC,
    PAGE,
    PF_R,
    PF_W,
    PF_X,
    PT_DYNAMIC,
    PT_GNU_EH_FRAME,
    PT_INTERP,
    PT_NOTE,
    SHT_NOTE,
    Image,
    align_up,
)
from rewriter.elf.linking import dynamic_names
from rewriter.elf.marker import DT_MARKER, FIELDS_OFFSET, Marker
from rewriter.elf.unwind import UnwindTable
from rewriter.elf.writer import IBT, SHADOW_STACK, Writer
from rewriter.output.overlay import trap_table
from rewriter.patch.memory import Area, Memory
from rewriter.patch.trampolines import Trampolines
from rewriter.x86.assembly import assemble, place

_ENDBR64, _RET = b"\xf3\x0f\x1e\xfa", b"\xc3"
_DF_1_NODELETE = 8
# More than all start-up routines take together.
_START_UP_ROOM = 2048
# The part of AFL's map that is kept for libraries which are loaded later.
_SPARE_COUNTERS = 256 << 10
# A library's DT_INIT gets argc, argv and envp in registers, and a program's entry on the stack.
_FROM_STACK = "mov edi, [rsp + 24]; lea rsi, [rsp + 32]; lea rdx, [rsi + rdi*8 + 8]"
_CALL_AT_START = """
    push rdi; push rsi; push rdx
    {prepare}
    lea rcx, [rip + $argument]
    sub rsp, {padding}
    call $function
    add rsp, {padding}
    pop rdx; pop rsi; pop rdi
    jmp $next
"""
_WORD = struct.Struct("<Q")


def build_standalone(
    image: Image,
    patched: bytearray,
    frames: Frames,
    memory: Memory,
    trampolines: Trampolines,
    needed: Sequence[str],
) -> list[tuple[int, bytes]]:
    """The output file, as (offset, bytes) pieces."""
    return _Builder(image, patched, memory, trampolines).build(frames, needed)


def _source(*files: str) -> str:
    return "\n".join(Path(__file__).with_name(file).read_text() for file in files)


class _Builder:
    def __init__(
        self, image: Image, patched: bytearray, memory: Memory, trampolines: Trampolines
    ) -> None:
        self.image = image
        self.trampolines = trampolines
        self.writer = Writer(image, patched)
        self.memory = copy.copy(memory)
        self.memory.areas = list(memory.areas)
        self.dynamic = list(image.dynamic)
        self.text = self.memory.add(".rewriter.text", PF_R | PF_X, bytes(trampolines.code))
        self.marker = Marker(
            memory.hook_slot,
            memory.counters.address if memory.counters else 0,
            len(memory.counters.data) if memory.counters else 0,
            self.text.append(trap_table(trampolines)) if trampolines.traps else 0,
            len(trampolines.traps),
        )

    def build(self, frames: Frames, needed: Sequence[str]) -> list[tuple[int, bytes]]:
        image, writer = self.image, self.writer
        needed = [name for name in needed if name not in image.strings(DT_NEEDED)]
        if needed and not image.segment(PT_INTERP) and image.is_program:
            raise image.unsupported("it is statically linked, so it cannot load a library")
        # The dynamic section may move to pages of its own, just before the read-only tables.
        dynamic_address = align_up(self.text.end + _START_UP_ROOM)
        self._add_start_up(self._debug_field(len(needed), dynamic_address))
        size = (len(self.dynamic) + len(needed) + 3) * DYNAMIC.size
        tables = Area("tables", align_up(dynamic_address + size), PF_R, bytearray())
        self._add_marker(tables)
        self._add_needed(tables, needed)
        self._add_unwind_table(tables, frames)
        for area in self.memory.areas:
            if area.data:
                writer.load(area.address, area.flags, bytes(area.data))
                writer.set_section(area.name, area.flags, area.address, len(area.data))
        if self.dynamic != image.dynamic and (table := writer.replace_dynamic(self.dynamic)):
            writer.load(dynamic_address, PF_R | PF_W, table)
            writer.set_segment(PT_DYNAMIC, PF_R | PF_W, dynamic_address, len(table), 8)
            writer.set_section(".dynamic", PF_R | PF_W, dynamic_address, len(table))
        writer.withdraw_cet_features((IBT | SHADOW_STACK) & ~self.memory.cet_features)
        if self.trampolines.unbalances_calls:
            writer.withdraw_cet_features(SHADOW_STACK)
        return writer.finish(tables.address, bytes(tables.data))

    def _set_tag(self, tag: int, value: int) -> None:
        tags = [existing for existing, _ in self.dynamic]
        if tag in tags:
            self.dynamic[tags.index(tag)] = (tag, value)
        else:
            self.dynamic.append((tag, value))

    def _debug_field(self, added: int, elsewhere: int) -> int:
        """Where the loader will leave its list of libraries, once a program gains `added` tags."""
        tags = [tag for tag, _ in self.dynamic]
        segment = self.image.segment(PT_DYNAMIC)
        if segment is None or DT_DEBUG not in tags:
            return self._constant(0)
        fits = (len(tags) + added + 1) * DYNAMIC.size <= segment.file_size
        return (segment.address if fits else elsewhere) + tags.index(DT_DEBUG) * DYNAMIC.size + 8

    def _add_start_up(self, debug: int) -> None:
        image, writer = self.image, self.writer
        if image.is_program:
            for function, argument in self.memory.initialisers:
                writer.entry = self._add_call(_FROM_STACK, function, argument, writer.entry)
            if self.marker.counters:
                writer.entry = self._add_fork_server(debug, writer.entry)
            if self.marker.traps:
                writer.entry = self._add_trap_handler(writer.entry)
            return
        first = start = image.tags.get(DT_INIT) or self.text.append(_RET)
        for function, argument in self.memory.initialisers:
            start = self._add_call("", function, argument, start)
        if self.marker.traps:
            start = self._add_trap_handler(start)
        if start != first:
            # Its handlers stay installed, so the library must stay loaded.
            self._set_tag(DT_FLAGS_1, image.tags.get(DT_FLAGS_1, 0) | _DF_1_NODELETE)
        if self.marker.counters and self.dynamic:
            start = self._add_late_sharing(start)
        if start != first:
            self._set_tag(DT_INIT, start)

    def _add_call(self, prepare: str, function: int, argument: int, following: int) -> int:
        source = _CALL_AT_START.format(prepare=prepare, padding=8 * bool(prepare))
        return self._add_routine(source, function=function, argument=argument, next=following)

    def _add_routine(self, source: str, **addresses: int) -> int:
        code = assemble(source, **addresses)
        address = self.text.append(_ENDBR64)
        self.text.data += place(code, self.text.end)
        return address

    def _constant(self, value: int) -> int:
        return self.text.append(_WORD.pack(value))

    def _add_fork_server(self, debug: int, following: int) -> int:
        return self._add_routine(
            _source("afl.s", "afl_share.s", "afl_names.s"),
            spare=self._constant(_SPARE_COUNTERS * self._may_load_libraries()),
            counters=self.marker.counters,
            counter_count=self._constant(self.marker.counter_count),
            debug=debug,
            next=following,
        )

    def _may_load_libraries(self) -> bool:
        return not {"dlopen", "dlmopen"}.isdisjoint(dynamic_names(self.image, defined=False))

    def _add_late_sharing(self, following: int) -> int:
        return self._add_routine(
            _source("afl_library.s", "afl_share.s"),
            counters=self.marker.counters,
            counter_count=self._constant(self.marker.counter_count),
            place=self._constant(zlib.crc32(self.image.data) * PAGE),
            next=following,
        )

    def _add_trap_handler(self, following: int) -> int:
        return self._add_routine(
            _source("traps.s"),
            previous=self.memory.previous_trap_action,
            traps=self.marker.traps,
            traps_address=self._constant(self.marker.traps),
            trap_count=self._constant(self.marker.trap_count),
            next=following,
        )

    def _add_marker(self, tables: Area) -> None:
        note = self.marker.note()
        address = tables.append(note)
        self.writer.add_segment(PT_NOTE, address, len(note), 4)
        self.writer.set_section(".note.rewriter", PF_R, address, len(note), SHT_NOTE)
        if self.marker.counters and self.dynamic and not self.image.is_program:
            self._set_tag(DT_MARKER, address + FIELDS_OFFSET)

    def _add_needed(self, tables: Area, needed: Sequence[str]) -> None:
        if not needed:
            return
        tags = self.image.tags
        if DT_STRTAB not in tags or DT_STRSZ not in tags:
            raise self.image.corrupt("it has no dynamic string table")
        strings = bytearray(self.image.view(tags[DT_STRTAB])[: tags[DT_STRSZ]])
        for name in needed:
            # After the others, so that symbols are searched for in the same order as before.
            self.dynamic.append((DT_NEEDED, len(strings)))
            strings += os.fsencode(name) + b"\0"
        address = tables.append(bytes(strings))
        self._set_tag(DT_STRTAB, address)
        self._set_tag(DT_STRSZ, len(strings))
        self.writer.set_section(".dynstr", PF_R, address, len(strings))

    def _add_unwind_table(self, tables: Area, frames: Frames) -> None:
        trampolines = self.trampolines
        table = UnwindTable(tables.append(b""))
        table.include(frames)
        for embedded, bias in self.memory.unwind_tables:
            table.include(embedded, bias)
        for start, size, rules in self.memory.unwind_rules:
            table.describe(start, size, rules)
        table.describe_trampolines(
            trampolines.address, len(trampolines.code), trampolines.origins()
        )
        contents = table.contents()
        tables.append(contents)
        index = table.index(tables.append(b""))
        address = tables.append(index)
        self.writer.set_section(".eh_frame", PF_R, table.address, len(contents))
        self.writer.set_section(".eh_frame_hdr", PF_R, address, len(index))
        self.writer.set_segment(PT_GNU_EH_FRAME, PF_R, address, len(index), 4)
