"""An unwind table that covers the trampolines as well as the original code.

A trampoline is described as an empty frame that was called from the instruction it stands for.
The unwinder then goes on with the original function's own rules, exception table and line
numbers, so none of those has to be translated.
"""

import struct

import numpy as np

from rewriter._arrays import Array
from rewriter.elf.frames import Frames

_ADVANCE, _ADVANCE_4, _CFA_OFFSET, _NOP = 0x40, 0x04, 0x0E, b"\0"
# Version 1, "zR", factors 1 and -8, return column 16, PC-relative 32-bit addresses; then the
# frame's base is rsp + 0, and the return address is 8 below it.
_CIE = bytes(4) + b"\x01zR\x00\x01\x78\x10\x01\x1b" + b"\x0c\x07\x00\x90\x01"
# DW_CFA_val_expression for the return column: DW_OP_breg16 (the PC) plus a 5-byte SLEB128.
_RETURN_TO = b"\x16\x10\x06\x80"
# libgcc tells frames apart by their base, and a trampoline that makes one of the program's calls
# would share its base with the original function. So the base is skewed, and rsp given outright.
IN_CALL = -1
_IN_CALL_RULES, _RESTORE_RSP = b"\x0e\x04" + b"\x16\x07\x02\x77\x00", b"\xc7"
# An unwinder reads an entry from its start, so a long one would slow each look-up.
_ROWS_PER_ENTRY = 96
_ROWS_AT_ONCE = 1024 * _ROWS_PER_ENTRY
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

    def describe_trampolines(self, address: int, size: int, origins: Array) -> None:
        """See `Layout.origins`."""
        is_new = np.ones(len(origins), bool)
        is_new[1:] = (origins[1:, 1:] != origins[:-1, 1:]).any(axis=1)
        origins = origins[is_new]
        starts = [*origins[::_ROWS_PER_ENTRY, 0].tolist(), size]
        for first in range(0, len(origins), _ROWS_AT_ONCE):
            entries = _rules(origins[first : first + _ROWS_AT_ONCE])
            for index, rules in enumerate(entries, first // _ROWS_PER_ENTRY):
                self.describe(address + starts[index], starts[index + 1] - starts[index], rules)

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


def _rules(origins: Array) -> list[bytes]:
    """The call-frame instructions of each entry."""
    positions, distances, depths = origins.T
    is_first = np.arange(len(origins)) % _ROWS_PER_ENTRY == 0
    advances = np.where(is_first, 0, positions - np.roll(positions, 1))
    earlier_depths = np.where(is_first, 0, np.roll(depths, 1))
    is_far, moves = advances >= _ADVANCE, is_first | (distances != np.roll(distances, 1))
    deepens, is_in_call = depths != earlier_depths, depths == IN_CALL
    has_base = deepens & ~is_in_call
    # Each row may have each of these parts, in this order.
    parts: list[tuple[Array, bytes | Array]] = [
        (is_far, bytes([_ADVANCE_4])),
        (is_far, advances.astype("<u4")[:, None].view(np.uint8)),
        (np.ones_like(is_far), (_ADVANCE | advances * ~is_far)[:, None]),
        # One byte into the instruction, as unwinders step back from a return address.
        (moves, _RETURN_TO),
        (moves, _leb128(distances + 1)),
        (deepens & (earlier_depths == IN_CALL), _RESTORE_RSP),
        (deepens & is_in_call, _IN_CALL_RULES),
        (has_base, bytes([_CFA_OFFSET])),
        (has_base, _leb128(np.maximum(depths, 0))),
    ]
    cells = [np.array([list(part)]) if isinstance(part, bytes) else part for _, part in parts]
    widths = [each.shape[1] for each in cells]
    table = np.empty((len(origins), sum(widths)), np.uint8)
    for each, end in zip(cells, np.cumsum(widths), strict=True):
        table[:, end - each.shape[1] : end] = each
    present = np.stack([is_present for is_present, _ in parts], axis=1)
    data = table[np.repeat(present, widths, axis=1)].tobytes()
    ends = np.cumsum(np.add.reduceat(present @ np.array(widths), np.flatnonzero(is_first))).tolist()
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _leb128(values: Array) -> Array:
    """Seven bits to a byte, in five bytes."""
    groups = np.stack([(values >> shift).astype(np.uint8) for shift in range(0, 35, 7)], axis=1)
    return groups & 0x7F | np.array([0x80, 0x80, 0x80, 0x80, 0], np.uint8)
