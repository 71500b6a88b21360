"""One binary of a recording, read only as far as it is asked about."""

import contextlib
import os
from functools import cached_property
from pathlib import Path

from envfuzz import layout
from envfuzz.binaries import Binary, is_c_library
from envfuzz.sanitize import CHECKER
from envfuzz.triage.elf.callframes import CallFrames
from envfuzz.triage.elf.reading import DAMAGE, map_elf
from envfuzz.triage.elf.sources import Sources
from envfuzz.triage.elf.symbols import Symbols


class Module:
    """Addresses are as linked."""

    def __init__(self, binary: Binary) -> None:
        self.binary, self.path = binary, binary.path
        self.name = os.path.basename(binary.path)
        self.is_c_library = is_c_library(binary.path)
        self.is_heap_checker = self.name.startswith(CHECKER.name)
        with open(binary.open(), "rb") as file:
            self._data, self.elf = map_elf(file.fileno())
        header, size = self.elf.structs.Elf_Phdr, self.elf["e_phentsize"]
        places = range(self.elf["e_phoff"], self.elf["e_phoff"] + self.elf["e_phnum"] * size, size)
        segments = [header.parse(self._data[at : at + size]) for at in places]
        self._loads = [each for each in segments if each.p_type == "PT_LOAD"]
        self.segment_addresses = {each.p_type: each.p_vaddr for each in segments}

    @property
    def is_static(self) -> bool:
        """Whether it is a program that holds its own C library."""
        has_loader = "PT_INTERP" in self.segment_addresses
        return not has_loader and ".so" not in self.name and bool(self.elf["e_entry"])

    def bias(self, start: int, offset: int) -> int:
        """What is added to every address, if the file's code at `offset` is mapped at `start`."""
        for load in sorted(self._loads, key=lambda load: not load.p_flags & 1):
            if (
                load.p_offset - load.p_offset % layout.PAGE
                <= offset
                < load.p_offset + load.p_filesz
            ):
                return int(start - offset - load.p_vaddr + load.p_offset)
        return start - offset

    def view(self, address: int) -> memoryview:
        """The file's bytes from there to the end of the segment."""
        for load in self._loads:
            if 0 <= address - load.p_vaddr < load.p_filesz:
                start = load.p_offset + address - load.p_vaddr
                return memoryview(self._data)[start : load.p_offset + load.p_filesz]
        return memoryview(b"")

    @cached_property
    def call_frames(self) -> CallFrames:
        header, extent = self.segment_addresses.get("PT_GNU_EH_FRAME", 0), range(0)
        with contextlib.suppress(*DAMAGE):
            if (section := self.elf.get_section_by_name(".eh_frame")) is not None:
                extent = range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
        return CallFrames(self.view, header, extent)

    def _symbols(self, section: str) -> Symbols:
        try:
            return Symbols(self.elf, section)
        except DAMAGE:
            return Symbols(None, section)

    @cached_property
    def symbols(self) -> Symbols:
        """None are left in a stripped file."""
        return self._symbols(".symtab")

    @cached_property
    def exports(self) -> Symbols:
        return self._symbols(".dynsym")

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.elf, Path(self.path), self.symbols, self.exports)

    def function(self, address: int) -> range | None:
        if row := self.call_frames.row(address):
            return row.function
        symbol = self.symbols.at(address) or self.exports.at(address)
        return symbol.extent if symbol else None
