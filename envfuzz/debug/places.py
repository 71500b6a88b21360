"""From an address in a process to a place in a binary."""

from collections.abc import Sequence
from typing import NamedTuple

from envfuzz.debug.inspection import MappedCode
from envfuzz.debug.module import Module
from envfuzz.world.recording import Recording


class Place(NamedTuple):
    module: Module
    address: int
    """As linked."""

    def __str__(self) -> str:
        return f"{self.module.name}+{self.address:#x}"

    @property
    def site(self) -> str:
        """Its source line if that is known, since a compiler makes many instructions of one."""
        sources = self.module.sources.at(self.address)
        if not all(each.file and each.line for each in sources):
            return str(self)
        return " ".join([self.module.name, *(f"{each.file}:{each.line}" for each in sources)])

    @property
    def function(self) -> range | None:
        return self.module.function(self.address)

    @property
    def function_start(self) -> "Place":
        extent = self.function
        return Place(self.module, extent.start) if extent else self


class Modules:
    """Those of a recording, each opened when it is first needed."""

    def __init__(self, recording: Recording) -> None:
        self._binaries, self._caller = recording.manifest.binaries, recording.caller
        self._opened: dict[int, Module] = {}

    def __getitem__(self, index: int) -> Module:
        if index not in self._opened:
            self._opened[index] = Module(self._binaries[index], self._caller.debug_folders)
        return self._opened[index]

    def place(self, code: Sequence[MappedCode], address: int) -> Place | None:
        for start, size, offset, binary in reversed(code):
            if 0 <= address - start < size:
                return Place(self[binary], address - self[binary].bias(start, offset))
        return None
