"""One binary of a recording, read only as far as it is asked about."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from envfuzz.engine import layout
from envfuzz.engine.binaries import is_c_library
from envfuzz.engine.runtime import CHECKER
from envfuzz.store.manifest import Binary
from rewriter.elf.callframes import CallFrames
from rewriter.elf.image import Image
from rewriter.elf.sanitizers import sanitizer_functions
from rewriter.elf.sources import Sources
from rewriter.elf.symbols import Symbols


class Module:
    """Addresses are as linked."""

    def __init__(self, binary: Binary, debug_folders: Sequence[Path]) -> None:
        self.binary, self.path, self._debug_folders = binary, binary.path, debug_folders
        self.name = os.path.basename(binary.path)
        self.is_c_library = is_c_library(binary.path)
        self.is_heap_checker = self.name.startswith(CHECKER.name)
        with open(binary.open(), "rb") as file:
            self.image = Image.mapped(Path(binary.path), file)
        self.view, self.call_frames = self.image.view, CallFrames(self.image)

    @property
    def is_static(self) -> bool:
        """Whether it is a program that holds its own C library."""
        return not self.image.loader and ".so" not in self.name and bool(self.image.header.entry)

    def bias(self, start: int, offset: int) -> int:
        """What is added to every address, if the file's code at `offset` is mapped at `start`."""
        for load in self.image.code + self.image.loads:
            if load.offset - load.offset % layout.PAGE <= offset < load.offset + load.file_size:
                return start - offset - load.address + load.offset
        return start - offset

    @cached_property
    def symbols(self) -> Symbols:
        """None are left in a stripped file."""
        return Symbols(self.image, is_dynamic=False)

    @cached_property
    def exports(self) -> Symbols:
        return Symbols(self.image, is_dynamic=True)

    @cached_property
    def sanitizer_functions(self) -> set[int]:
        """Where those start that belong to a sanitizer which is linked into it."""
        return {span.start for span in sanitizer_functions(self.image)} if self.symbols else set()

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.image, self._debug_folders, self.symbols, self.exports)

    def function(self, address: int) -> range | None:
        if row := self.call_frames.row(address):
            return row.function
        symbol = self.symbols.at(address) or self.exports.at(address)
        return symbol.extent if symbol else None
