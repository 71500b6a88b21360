"""The address space after the end of the file's own image, where everything added goes."""

from dataclasses import dataclass

from rewriter.elf.frames import Frames
from rewriter.elf.image import PF_R, PF_W, Image, align_up
from rewriter.elf.writer import IBT, SHADOW_STACK

_VARIABLES, _CONSTANTS = ".rewriter.data", ".rewriter.rodata"


@dataclass
class Area:
    """Whole pages with one set of permissions."""

    name: str
    address: int
    flags: int
    data: bytearray

    @property
    def end(self) -> int:
        return self.address + len(self.data)

    def append(self, data: bytes) -> int:
        """Return the address at which `data` is put, which is aligned to 16."""
        address = align_up(self.end, 16)
        self.data += bytes(address - self.end) + data
        return address


class Memory:
    def __init__(self, image: Image) -> None:
        # Added bytes keep their distance from the first segment in the file too, so they must
        # also clear what the file holds without loading it.
        self._start = align_up(max(image.end, image.start + len(image.data)))
        self.areas: list[Area] = []
        self.counters: Area | None = None
        self.hook_slot = 0
        self.previous_trap_action = 0
        self.state_saver = 0
        # Embedded functions to call as the file is loaded, each with its last argument.
        self.initialisers: list[tuple[int, int]] = []
        # For embedded code: tables with their load bias, and (address, size, rules).
        self.unwind_tables: list[tuple[Frames, int]] = []
        self.unwind_rules: list[tuple[int, int, bytes]] = []
        self.cet_features = IBT | SHADOW_STACK

    @property
    def next_page(self) -> int:
        return align_up(self.areas[-1].end) if self.areas else self._start

    def add(self, name: str, flags: int, data: bytes, address: int | None = None) -> Area:
        area = Area(name, self.next_page if address is None else address, flags, bytearray(data))
        self.areas.append(area)
        return area

    def variable(self, size: int) -> int:
        if not self.areas or self.areas[-1].name != _VARIABLES:
            self.add(_VARIABLES, PF_R | PF_W, b"")
        return self.areas[-1].append(bytes(size))

    def constants(self) -> Area:
        if not self.areas or self.areas[-1].name != _CONSTANTS:
            self.add(_CONSTANTS, PF_R, b"")
        return self.areas[-1]
