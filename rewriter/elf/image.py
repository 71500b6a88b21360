"""An ELF file's headers. Sections and the dynamic table are read when first asked for."""

import mmap
import os
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self, cast

from rewriter.errors import CorruptFileError, UnsupportedFileError

PAGE = 0x1000
# A rel32 must reach from any instruction to any trampoline.
REACH = 1 << 31

ET_EXEC, ET_DYN = 2, 3
EM_X86_64 = 62
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_PHDR = 1, 2, 3, 4, 6
PT_GNU_EH_FRAME = 0x6474E550
PF_X, PF_W, PF_R = 1, 2, 4
SHT_PROGBITS, SHT_NOTE, SHT_NOBITS = 1, 7, 8
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_INIT, DT_FINI, DT_SONAME = 1, 5, 10, 12, 13, 14
DT_RPATH, DT_RUNPATH = 15, 29
DT_DEBUG, DT_TEXTREL, DT_FLAGS, DT_FLAGS_1 = 21, 22, 30, 0x6FFFFFFB
DF_TEXTREL, DF_1_PIE = 4, 0x08000000

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
DYNAMIC = struct.Struct("<qQ")
NOTE = struct.Struct("<III")


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    phoff: int
    shoff: int
    flags: int
    ehsize: int
    phentsize: int
    phnum: int
    shentsize: int
    shnum: int
    shstrndx: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    memory_size: int
    align: int


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int


class Note(NamedTuple):
    owner: bytes
    type: int
    offset: int
    data: bytes


def string_at(table: bytes, offset: int) -> str:
    return os.fsdecode(table[offset : table.find(b"\0", offset) % (len(table) + 1)])


def align_up(value: int, alignment: int = PAGE) -> int:
    return -(-value // alignment) * alignment


class ForeignFileError(UnsupportedFileError):
    """The file is for another machine."""

    bits = machine = 0


class Image:
    """The headers of an x86-64 program or library, as raw records that can be written back."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data
        self.header = self._read_header()
        self.segments = self._read_segments()
        self.loads = [segment for segment in self.segments if segment.type == PT_LOAD]

    @classmethod
    def mapped(cls, path: Path, file: BinaryIO) -> Self:
        """Reads only the pages that are used. The file may be closed afterwards."""
        size = os.fstat(file.fileno()).st_size
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if size else b""
        return cls(path, cast(bytes, data))

    def checked(self) -> Self:
        """Checks every table. A rewrite needs that, but a loader runs less sound files."""
        self.require_segments(*(segment.type for segment in self.segments))
        self._check_loads()
        _ = self.section_names, self.dynamic
        return self

    def require_segments(self, *kinds: int) -> None:
        for segment in filter(lambda segment: segment.type in kinds, self.segments):
            self._require(segment.offset, segment.file_size, "a segment")

    @property
    def start(self) -> int:
        return self.loads[0].address

    @property
    def end(self) -> int:
        return self.loads[-1].address + self.loads[-1].memory_size

    @property
    def code(self) -> list[Segment]:
        return [load for load in self.loads if load.flags & PF_X]

    @property
    def code_size(self) -> int:
        return sum(load.file_size for load in self.code)

    @property
    def loader(self) -> Path | None:
        if (interp := self.segment(PT_INTERP)) is None:
            return None
        return Path(string_at(self._slice(interp.offset, interp.file_size, "a segment"), 0))

    @cached_property
    def tags(self) -> dict[int, int]:
        return dict(self.dynamic)

    @cached_property
    def dynamic_strings(self) -> bytes:
        return bytes(self.view(self.tags.get(DT_STRTAB, 0))[: self.tags.get(DT_STRSZ, 0)])

    def strings(self, tag: int) -> list[str]:
        """The values of the dynamic entries with a tag such as DT_NEEDED."""
        return [string_at(self.dynamic_strings, at) for each, at in self.dynamic if each == tag]

    @property
    def is_position_independent(self) -> bool:
        return self.header.type == ET_DYN

    @property
    def is_program(self) -> bool:
        """libc and its loader can be run too, but they have a soname and are libraries first."""
        if not self.is_position_independent or self.tags.get(DT_FLAGS_1, 0) & DF_1_PIE:
            return True
        return self.segment(PT_INTERP) is not None and DT_SONAME not in self.tags

    def segment(self, kind: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == kind), None)

    def section(self, name: str) -> Section | None:
        if name not in self.section_names:
            return None
        return self.sections[self.section_names.index(name)]

    def contents(self, section: Section | None) -> bytes:
        if section is None or section.type == SHT_NOBITS:
            return b""
        return self.data[section.offset : section.offset + section.size]

    def view(self, address: int) -> memoryview:
        """The file's bytes from `address` to the end of its segment; none if it has no bytes."""
        for load in self.loads:
            if 0 <= address - load.address < load.file_size:
                start = load.offset + address - load.address
                return memoryview(self.data)[start : load.offset + load.file_size]
        return memoryview(b"")

    def notes(self) -> list[Note]:
        """The notes that are loaded."""
        return [
            note
            for segment in self.segments
            if segment.type == PT_NOTE
            for note in self.notes_at(segment.offset, segment.file_size, segment.align)
        ]

    def notes_at(self, at: int, size: int, alignment: int) -> Iterator[Note]:
        end, alignment = at + size, 8 if alignment == 8 else 4
        while at + NOTE.size <= end:
            owner_size, size, kind = NOTE.unpack_from(self.data, at)
            owner = self.data[at + NOTE.size : at + NOTE.size + owner_size].rstrip(b"\0")
            at += align_up(NOTE.size + owner_size, alignment)
            yield Note(owner, kind, at, self.data[at : min(at + size, end)])
            at += align_up(size, alignment)

    def corrupt(self, cause: str) -> CorruptFileError:
        return CorruptFileError(self.path, f"it is corrupt: {cause}")

    def unsupported(self, cause: str) -> UnsupportedFileError:
        return UnsupportedFileError(self.path, cause)

    def _slice(self, offset: int, size: int, what: str) -> bytes:
        self._require(offset, size, what)
        return self.data[offset : offset + size]

    def _require(self, offset: int, size: int, what: str) -> None:
        if size and offset + size > len(self.data):
            raise CorruptFileError(self.path, f"it is cut short: the file ends inside {what}")

    def _read_header(self) -> Header:
        if self.data[:2] == b"#!":
            raise self.unsupported("it is a script, not an ELF file")
        if self.data[:4] != b"\x7fELF":
            raise self.unsupported("it is not an ELF file")
        header = Header(*HEADER.unpack(self._slice(0, HEADER.size, "its ELF header")))
        if header.ident[4:6] != b"\2\1" or header.machine != EM_X86_64:
            raise self._foreign()
        if header.type not in (ET_EXEC, ET_DYN):
            raise self.unsupported("it is an ELF file, but neither a program nor a shared library")
        return header

    def _foreign(self) -> ForeignFileError:
        from elftools.elf.descriptions import describe_e_machine
        from elftools.elf.enums import ENUM_E_MACHINE

        bits = 32 * self.data[4]
        machine = int.from_bytes(self.data[18:20], "big" if self.data[5] == 2 else "little")
        known = (describe_e_machine(name) for name, n in ENUM_E_MACHINE.items() if n == machine)
        cause = f"it is a {bits}-bit ELF file for {next(known, 'another machine')}, not x86-64"
        error = ForeignFileError(self.path, cause)
        error.bits, error.machine = bits, machine
        return error

    def _read_segments(self) -> list[Segment]:
        if self.header.phentsize != SEGMENT.size:
            raise self.corrupt("its program headers have the wrong size")
        size = self.header.phnum * SEGMENT.size
        table = self._slice(self.header.phoff, size, "its program headers")
        return [Segment(*fields) for fields in SEGMENT.iter_unpack(table)]

    def _check_loads(self) -> None:
        if not self.loads:
            raise self.corrupt("it has no loadable segment")
        end = 0
        for load in self.loads:
            if load.address < end:
                raise self.corrupt("its segments overlap or are out of order")
            if load.file_size > load.memory_size or (load.address - load.offset) % PAGE:
                raise self.corrupt(f"its segment at {load.address:#x} cannot be mapped")
            end = load.address + load.memory_size
        if end - self.loads[0].address >= REACH or end >= 1 << 47:
            raise self.unsupported("it spans more than the 2 GB that a jump can reach")

    @cached_property
    def sections(self) -> list[Section]:
        if not self.header.shoff or not self.header.shnum:
            return []
        if self.header.shentsize != SECTION.size or self.header.shstrndx >= self.header.shnum:
            raise self.corrupt("its section headers are malformed")
        size = self.header.shnum * SECTION.size
        table = self._slice(self.header.shoff, size, "its section headers")
        sections = [Section(*fields) for fields in SECTION.iter_unpack(table)]
        for section in sections:
            if section.type != SHT_NOBITS:
                self._require(section.offset, section.size, "a section")
        return sections

    @cached_property
    def section_names(self) -> list[str]:
        if not self.sections:
            return []
        strings = self.sections[self.header.shstrndx]
        table = self._slice(strings.offset, strings.size, "its section names")
        names = (table[section.name :].partition(b"\0")[0] for section in self.sections)
        return [name.decode(errors="replace") for name in names]

    @cached_property
    def dynamic(self) -> list[tuple[int, int]]:
        segment = self.segment(PT_DYNAMIC)
        if segment is None or not segment.file_size:
            return []
        size = segment.file_size - segment.file_size % DYNAMIC.size
        table = self._slice(segment.offset, size, "a segment")
        entries: list[tuple[int, int]] = []
        for tag, value in DYNAMIC.iter_unpack(table):
            if not tag:
                return entries
            entries.append((tag, value))
        raise self.corrupt("its dynamic section has no end")
