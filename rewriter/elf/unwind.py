"""An unwind table that covers the trampolines as well as the original code.

A trampoline is described as an empty frame that was called from the instruction it stands for.
The unwinder then goes on with the original function's own rules, exception table and line
numbers, so none of those has to be translated.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence

from rewriter.elf.frames import Frames

_ADVANCE, _ADVANCE_4, _CFA_OFFSET, _NOP = 0x40, 0x04, 0x0E, b"\0"
# Version 1, "zR", factors 1 and -8, return column 16, PC-relative 32-bit addresses; then the
# frame's base is rsp + 0, and the return address is 8 below it.
_CIE = bytes(4) + b"\x01zR\x00\x01\x78\x10\x01\x1b" + b"\x0c\x07\x00\x90\x01"
# DW_CFA_val_expression for the return column: DW_OP_breg16 (the PC) plus a 5-byte SLEB128.
_RETURN_TO = int.from_bytes(b"\x16\x10\x06\x80" + b"\x80\x80\x80\x80\x00", "little")
_RETURN_TO_SIZE = 9
# libgcc tells frames apart by their base, and a trampoline that makes one of the program's calls
# would share its base with the original function. So the base is skewed, and rsp given outright.
IN_CALL = -1
_IN_CALL_RULES, _RESTORE_RSP = b"\x0e\x04" + b"\x16\x07\x02\x77\x00", b"\xc7"
# An unwinder reads an entry from its start, so a long one would slow each look-up.
_ROWS_PER_ENTRY = 128
# Version 1; a PC-relative pointer, an unsigned count and header-relative entries, all 32-bit.
_INDEX_HEADER = struct.Struct("<4siI")
_INDEX_ENCODINGS = b"\x01\x1b\x03\x3b"
_PAIR = struct.Struct("<ii")


def frame_pointer_rules(size: int) -> bytes:
    """For `size` bytes that start with `push rbp; mov rbp, rsp` and end with `leave; ret`."""
    prologue = b"\x0e\x08" + b"\x41\x0e\x10\x86\x02" + b"\x43\x0d\x06"
    return prologue + struct.pack("<BI", _ADVANCE_4, size - 5) + b"\x0c\x07\x08\xc6"


class UnwindTable:
    """A new `.eh_frame` at `address`, and its index."""

    def __init__(self, address: int) -> None:
        self.address = address
        self._data = bytearray()
        self._index: list[tuple[int, int]] = []
        self._append(_CIE)

    def include(self, frames: Frames, bias: int = 0) -> None:
        """Copy in an existing table, since debuggers read just one `.eh_frame` section."""
        start = len(self._data)
        distance = bias + frames.address - self.address - start
        self._data += frames.data
        for offset, size in frames.relative_fields:
            field = slice(start + offset, start + offset + size)
            value = int.from_bytes(self._data[field], "little") + distance
            self._data[field] = (value % (1 << 8 * size)).to_bytes(size, "little")
        self._index += [
            (bias + frame.start, bias + frame.entry)
            for frame in frames.frames
            if frame.end > frame.start
        ]

    def describe(self, start: int, size: int, rules: bytes) -> None:
        entry = self.address + len(self._data)
        self._index.append((start, entry))
        self._append(struct.pack("<IiIB", len(self._data) + 4, start - entry - 8, size, 0) + rules)

    def describe_trampolines(self, address: int, size: int, origins: Sequence[int]) -> None:
        """See `Trampolines.origins`."""
        step = 3 * _ROWS_PER_ENTRY
        for first in range(0, len(origins), step):
            start = origins[first]
            end = origins[first + step] if first + step < len(origins) else size
            if end > start:
                rows = iter(origins[first : first + step])
                rules = b"".join(_rules(start, zip(rows, rows, rows, strict=True)))
                self.describe(address + start, end - start, rules)

    def contents(self) -> bytes:
        return bytes(self._data) + bytes(4)

    def index(self, address: int) -> bytes:
        """The `.eh_frame_hdr`, to be placed at `address`."""
        header = _INDEX_HEADER.pack(_INDEX_ENCODINGS, self.address - address - 4, len(self._index))
        pairs = (_PAIR.pack(pc - address, entry - address) for pc, entry in sorted(self._index))
        return header + b"".join(pairs)

    def _append(self, body: bytes) -> None:
        body += _NOP * (-len(body) % 4)
        self._data += len(body).to_bytes(4, "little") + body


def _rules(position: int, rows: Iterable[tuple[int, int, int]]) -> Iterator[bytes]:
    distance, depth = None, 0
    for new_position, new_distance, new_depth in rows:
        if new_distance == distance and new_depth == depth:
            continue
        advance, position = new_position - position, new_position
        if advance >= _ADVANCE:
            yield struct.pack("<BI", _ADVANCE_4, advance)
            advance = 0
        if new_distance == distance:
            yield bytes([_ADVANCE | advance])
        else:
            # One byte into the instruction, as unwinders step back from a return address.
            distance = new_distance
            rule = _RETURN_TO | _spread(distance + 1) << 32
            yield (rule << 8 | _ADVANCE | advance).to_bytes(1 + _RETURN_TO_SIZE, "little")
        if new_depth != depth:
            if depth == IN_CALL:
                yield _RESTORE_RSP
            depth = new_depth
            yield _IN_CALL_RULES if depth == IN_CALL else _base_rule(max(depth, 0))


def _base_rule(depth: int) -> bytes:
    return bytes([_CFA_OFFSET]) + (_spread(depth) | 0x80808080).to_bytes(5, "little")


def _spread(value: int) -> int:
    """Seven bits to a byte, in five bytes."""
    return (
        value & 0x7F
        | value << 1 & 0x7F00
        | value << 2 & 0x7F0000
        | value << 3 & 0x7F000000
        | value << 4 & 0x7F00000000
    )
