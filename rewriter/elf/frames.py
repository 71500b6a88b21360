"""Function bounds and exception landing pads, from `.eh_frame` and `.gcc_except_table`.

pyelftools interprets every call-frame instruction as it reads, which takes longer than the whole
rewrite. Only the headers of the entries are needed here.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from rewriter.elf.image import PT_GNU_EH_FRAME, SHT_NOBITS, Image

_OMITTED = 0xFF
_PC_RELATIVE = 0x10
_SIZES = {0x0: 8, 0x2: 2, 0x3: 4, 0x4: 8, 0xA: 2, 0xB: 4, 0xC: 8}
_ULEB, _SLEB, _SIGNED = 0x1, 0x9, 0x8


class Frame(NamedTuple):
    start: int
    end: int
    entry: int  # the address of the FDE
    is_signal_frame: bool


@dataclass
class Frames:
    address: int = 0
    data: bytes = b""  # the entries, without their terminator
    frames: list[Frame] = field(default_factory=list)
    landing_pads: set[int] = field(default_factory=set)
    # (offset, size) of each field in `data` that must be adjusted if `data` is copied elsewhere.
    relative_fields: list[tuple[int, int]] = field(default_factory=list)


class _Cie(NamedTuple):
    address_encoding: int
    lsda_encoding: int
    has_augmentation: bool
    is_signal_frame: bool


class _Cursor:
    def __init__(self, image: Image, address: int) -> None:
        self.data = image.view(address)
        self.address = address
        self.at = 0
        self.relative_fields: list[tuple[int, int]] = []

    def integer(self, size: int, signed: bool = False) -> int:
        self.at += size
        if self.at > len(self.data):
            raise ValueError("an entry runs past its segment")
        return int.from_bytes(self.data[self.at - size : self.at], "little", signed=signed)

    def leb(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.integer(1)
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def string(self) -> bytes:
        return bytes(iter(lambda: self.integer(1), 0))

    def pointer(self, encoding: int) -> int:
        start, form = self.at, encoding & 0xF
        if form in (_ULEB, _SLEB):
            value = self.leb(form == _SLEB)
        elif form in _SIZES:
            value = self.integer(_SIZES[form], bool(form & _SIGNED))
        else:
            raise ValueError(f"unknown pointer encoding {encoding:#x}")
        if value and encoding & 0x70 == _PC_RELATIVE:
            self.relative_fields.append((start, self.at - start))
            value += self.address + start
        return value


def read_frames(image: Image) -> Frames:
    try:
        return _read_entries(image, *_locate(image))
    except ValueError as error:
        raise image.corrupt(f"its unwind table cannot be read ({error})") from error


def _locate(image: Image) -> tuple[int, int]:
    section = image.section(".eh_frame")
    if section and section.type != SHT_NOBITS:
        return section.address, section.size
    segment = image.segment(PT_GNU_EH_FRAME)
    if segment is None or not segment.file_size:
        return 0, 0
    header = _Cursor(image, segment.address)
    _, start_encoding, count_encoding, _ = (header.integer(1) for _ in range(4))
    start = header.pointer(start_encoding)
    if count_encoding == _OMITTED:
        return start, len(image.view(start))
    # Not every linker ends the table with a terminator, but the index names its last entry.
    index = [header.integer(4, True) for _ in range(2 * header.pointer(count_encoding))]
    return start, max((segment.address + entry + 1 - start for entry in index[1::2]), default=0)


def _read_entries(image: Image, address: int, size: int) -> Frames:
    cursor = _Cursor(image, address)
    found = Frames(address, relative_fields=cursor.relative_fields)
    cies: dict[int, _Cie] = {}
    end = 0
    while end < size and (length := cursor.integer(4)):
        start, end = end, cursor.at + length
        distance = cursor.integer(4)
        if not distance:
            cies[start] = _read_cie(cursor)
        elif cie := cies.get(start + 4 - distance):
            first = cursor.pointer(cie.address_encoding)
            last = first + cursor.pointer(cie.address_encoding & 0xF)
            found.frames.append(Frame(first, last, address + start, cie.is_signal_frame))
            if cie.has_augmentation and cursor.leb() and cie.lsda_encoding != _OMITTED:
                lsda = cursor.pointer(cie.lsda_encoding)
                found.landing_pads.update(_landing_pads(image, lsda, first))
        else:
            raise ValueError("an entry names no CIE")
        cursor.at = end
    found.data = bytes(cursor.data[:end])
    return found


def _read_cie(cursor: _Cursor) -> _Cie:
    cursor.integer(1)
    augmentation = cursor.string()
    address_encoding, lsda_encoding = 0, _OMITTED
    if augmentation.startswith(b"z"):
        for _ in ("code alignment", "data alignment", "return column", "augmentation size"):
            cursor.leb()
        for letter in augmentation.decode("latin-1"):
            if letter == "R":
                address_encoding = cursor.integer(1)
            elif letter == "L":
                lsda_encoding = cursor.integer(1)
            elif letter == "P":
                cursor.pointer(cursor.integer(1))
    return _Cie(address_encoding, lsda_encoding, b"z" in augmentation, b"S" in augmentation)


def _landing_pads(image: Image, lsda: int, function: int) -> list[int]:
    if not lsda:
        return []
    cursor = _Cursor(image, lsda)
    encoding = cursor.integer(1)
    base = function if encoding == _OMITTED else cursor.pointer(encoding)
    if cursor.integer(1) != _OMITTED:
        cursor.leb()
    encoding = cursor.integer(1)
    end = cursor.leb() + cursor.at
    pads = []
    while cursor.at < end:
        _, _, pad = (cursor.pointer(encoding) for _ in range(3))
        cursor.leb()
        if pad:
            pads.append(base + pad)
    return pads
