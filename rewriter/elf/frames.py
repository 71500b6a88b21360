"""Function bounds and exception landing pads, from `.eh_frame` and `.gcc_except_table`.

pyelftools interprets every call-frame instruction as it reads, which takes longer than the whole
rewrite. Only the headers of the entries are needed here.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from rewriter.elf.cursor import Cursor
from rewriter.elf.image import PT_GNU_EH_FRAME, SHT_NOBITS, Image

_OMITTED = 0xFF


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


class Cie(NamedTuple):
    code_unit: int
    data_unit: int
    address_encoding: int
    lsda_encoding: int
    has_augmentation: bool
    is_signal_frame: bool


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
    header = Cursor(image.view(segment.address), segment.address)
    _, start_encoding, count_encoding, _ = (header.integer(1) for _ in range(4))
    start = header.pointer(start_encoding)
    if count_encoding == _OMITTED:
        return start, len(image.view(start))
    # Not every linker ends the table with a terminator, but the index names its last entry.
    index = [header.integer(4, True) for _ in range(2 * header.pointer(count_encoding))]
    return start, max((segment.address + entry + 1 - start for entry in index[1::2]), default=0)


def _read_entries(image: Image, address: int, size: int) -> Frames:
    cursor = Cursor(image.view(address), address)
    found = Frames(address, relative_fields=cursor.relative_fields)
    cies: dict[int, Cie] = {}
    end = 0
    while end < size and (length := cursor.integer(4)):
        start, end = end, cursor.at + length
        distance = cursor.integer(4)
        if not distance:
            cies[start] = read_cie(cursor)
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
    found.data = bytes(image.view(address)[:end])
    return found


def read_cie(cursor: Cursor) -> Cie:
    """From its version on. The cursor is left at its instructions."""
    cursor.integer(1)
    augmentation = bytes(iter(lambda: cursor.integer(1), 0)).decode("latin-1")
    code_unit, data_unit, _return_column = cursor.leb(), cursor.leb(True), cursor.leb()
    address_encoding, lsda_encoding = 0, _OMITTED
    if has_data := augmentation.startswith("z"):
        end = cursor.leb() + cursor.at
        for letter in augmentation:
            if letter == "R":
                address_encoding = cursor.integer(1)
            elif letter == "L":
                lsda_encoding = cursor.integer(1)
            elif letter == "P":
                cursor.pointer(cursor.integer(1))
        cursor.at = end
    return Cie(code_unit, data_unit, address_encoding, lsda_encoding, has_data, "S" in augmentation)


def _landing_pads(image: Image, lsda: int, function: int) -> list[int]:
    if not lsda:
        return []
    cursor = Cursor(image.view(lsda), lsda)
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
