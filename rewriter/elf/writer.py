"""Extending an ELF file at its end. No existing byte changes its offset or address."""

import struct
from collections.abc import Sequence

from rewriter.elf.image import (
    DYNAMIC,
    HEADER,
    PAGE,
    PF_R,
    PF_W,
    PF_X,
    PT_DYNAMIC,
    PT_LOAD,
    PT_PHDR,
    SECTION,
    SEGMENT,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHF_WRITE,
    SHT_PROGBITS,
    Image,
    Section,
    Segment,
    align_up,
)

_PROPERTY_NOTE = (b"GNU", 5)
_X86_FEATURES = 0xC0000002
_PROPERTY = struct.Struct("<III")

IBT, SHADOW_STACK = 1, 2


def _features_offset(image: Image) -> int | None:
    for note in image.notes():
        at = 0
        while (note.owner, note.type) == _PROPERTY_NOTE and at + _PROPERTY.size <= len(note.data):
            kind, size, _ = _PROPERTY.unpack_from(note.data, at)
            if kind == _X86_FEATURES:
                return note.offset + at + 8
            at += 8 + align_up(size, 8)
    return None


def cet_features(image: Image) -> int:
    """Which of IBT and SHADOW_STACK the file claims to work under."""
    offset = _features_offset(image)
    return 0 if offset is None else image.data[offset] & (IBT | SHADOW_STACK)


class Writer:
    """Added bytes lie as far from the first segment in the file as they do in memory.

    Kernels before 5.18 assume that of the program headers, as does `__ehdr_start` arithmetic.
    """

    def __init__(self, image: Image, data: bytearray) -> None:
        self.image = image
        self.entry = image.header.entry
        self._data = data
        self._pieces: list[tuple[int, bytes]] = []
        self._segments = list(image.segments)
        self._sections = list(image.sections)
        self._names = bytearray()
        if image.sections:
            names = image.sections[image.header.shstrndx]
            self._names += image.data[names.offset : names.offset + names.size]

    def offset_of(self, address: int) -> int:
        return address - self.image.start + self.image.loads[0].offset

    def load(self, address: int, flags: int, data: bytes) -> None:
        """Add a loadable segment, above all the others."""
        self._insert_load(address, flags, len(data))
        self._pieces.append((self.offset_of(address), data))

    def set_segment(self, kind: int, flags: int, address: int, size: int, align: int) -> None:
        """Point the segment of this kind elsewhere, or add one."""
        segment = self._segment(kind, flags, address, size, align)
        kinds = [existing.type for existing in self._segments]
        if kind in kinds:
            self._segments[kinds.index(kind)] = segment
        else:
            self._segments.append(segment)

    def add_segment(self, kind: int, address: int, size: int, align: int) -> None:
        self._segments.append(self._segment(kind, PF_R, address, size, align))

    def set_section(
        self, name: str, flags: int, address: int, size: int, kind: int = SHT_PROGBITS
    ) -> None:
        """Point the section of this name elsewhere, or add one. `flags` are a segment's."""
        if not self._sections:
            return
        offset = self.offset_of(address)
        if existing := self.image.section(name):
            moved = existing._replace(address=address, offset=offset, size=size)
            self._sections[self.image.section_names.index(name)] = moved
            return
        bits = SHF_ALLOC | (flags & PF_W and SHF_WRITE) | (flags & PF_X and SHF_EXECINSTR)
        section = Section(len(self._names), kind, bits, address, offset, size, 0, 0, 4, 0)
        self._sections.append(section)
        self._names += name.encode() + b"\0"

    def replace_dynamic(self, entries: Sequence[tuple[int, int]]) -> bytes | None:
        """Write the entries in place if they fit, or else return them for the caller to load."""
        table = b"".join(DYNAMIC.pack(*entry) for entry in (*entries, (0, 0)))
        segment = self.image.segment(PT_DYNAMIC)
        if segment is None or len(table) > segment.file_size:
            return table
        self._data[segment.offset : segment.offset + len(table)] = table
        return None

    def withdraw_cet_features(self, features: int) -> None:
        if (offset := _features_offset(self.image)) is not None:
            self._data[offset] &= ~features

    def finish(self, address: int, data: bytes) -> list[tuple[int, bytes]]:
        """Load `data` read-only with the new program headers, and return the file in pieces."""
        table_size = (len(self._segments) + 1) * SEGMENT.size
        end = address + len(data)
        table_address = self._room_for_headers(table_size)
        if table_address is None:
            table_address = align_up(end, 8)
            end = table_address + table_size
        self._insert_load(address, PF_R, end - address)
        if self.image.segment(PT_PHDR):
            self.set_segment(PT_PHDR, PF_R, table_address, table_size, 8)
        table_offset = self.offset_of(table_address)
        self._pieces += [
            (self.offset_of(address), data),
            (table_offset, b"".join(SEGMENT.pack(*segment) for segment in self._segments)),
        ]
        header = self.image.header._replace(
            entry=self.entry, phoff=table_offset, phnum=len(self._segments)
        )
        if self._sections:
            shoff = self._append_sections(self.offset_of(end))
            header = header._replace(shoff=shoff, shnum=len(self._sections))
        HEADER.pack_into(self._data, 0, *header)
        return [(0, bytes(self._data)), *self._pieces]

    def _room_for_headers(self, size: int) -> int | None:
        """In a Go program only the old section headers follow, and its tools look only there."""
        image, first = self.image, self.image.loads[0]
        start, end = image.header.phoff, image.header.phoff + size
        is_loaded = first.offset <= start and end <= first.offset + first.file_size
        others = [(section.offset, section.size) for section in image.sections]
        if (
            not image.sections
            or not is_loaded
            or any(at < end and start < at + size for at, size in others)
        ):
            return None
        return first.address + start - first.offset

    def _segment(self, kind: int, flags: int, address: int, size: int, align: int) -> Segment:
        return Segment(kind, flags, self.offset_of(address), address, address, size, size, align)

    def _insert_load(self, address: int, flags: int, size: int) -> None:
        last = max(index for index, segment in enumerate(self._segments) if segment.type == PT_LOAD)
        self._segments.insert(last + 1, self._segment(PT_LOAD, flags, address, size, PAGE))

    def _append_sections(self, offset: int) -> int:
        index = self.image.header.shstrndx
        self._sections[index] = self._sections[index]._replace(offset=offset, size=len(self._names))
        table_offset = align_up(offset + len(self._names), 8)
        self._pieces += [
            (offset, bytes(self._names)),
            (table_offset, b"".join(SECTION.pack(*section) for section in self._sections)),
        ]
        return table_offset
