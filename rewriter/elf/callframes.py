"""The rules for unwinding from one address, from `.eh_frame`.

pyelftools parses every entry, which for a large library takes many seconds. This finds the one
entry through the sorted table of `.eh_frame_hdr`.
"""

import bisect
import contextlib
import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rewriter.elf.cursor import Cursor
from rewriter.elf.frames import Cie, read_cie, read_frames
from rewriter.elf.image import PT_GNU_EH_FRAME, Image
from rewriter.errors import RewriteError

RBP, RSP, RETURN_ADDRESS = 6, 7, 16
_TABLE_OF_OFFSETS = 0x3B


class How(enum.Enum):
    """Where the caller's value of a register is."""

    LOST = enum.auto()
    AT_OFFSET = enum.auto()
    IS_OFFSET = enum.auto()
    IN_REGISTER = enum.auto()
    AT_EXPRESSION = enum.auto()
    IS_EXPRESSION = enum.auto()


class Rule(NamedTuple):
    how: How
    number: int = 0
    expression: bytes = b""


@dataclass
class Row:
    function: range
    base: int = RSP
    """The frame's address is this register plus `offset`, unless there is an expression."""
    offset: int = 0
    expression: bytes = b""
    rules: dict[int, Rule] = field(default_factory=dict)

    def copy(self) -> "Row":
        return Row(self.function, self.base, self.offset, self.expression, dict(self.rules))


class CallFrames:
    """Addresses are as linked."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._rows: dict[int, Row | None] = {}

    def row(self, address: int) -> Row | None:
        if address not in self._rows:
            self._rows[address] = None
            with contextlib.suppress(ValueError, IndexError):
                self._rows[address] = self._find(address)
        return self._rows[address]

    @cached_property
    def _index(self) -> tuple[int, Sequence[int], Sequence[int]]:
        """A base, and from it the sorted starts of functions, and their entries."""
        header = self._image.segment(PT_GNU_EH_FRAME)
        if header and (view := self._image.view(header.address))[3] == _TABLE_OF_OFFSETS:
            cursor = Cursor(view[4:])
            cursor.pointer(view[1])
            size = 8 * cursor.pointer(view[2])
            table = view[4 + cursor.at :][: min(size, (len(view) - 4 - cursor.at) // 8 * 8)]
            return header.address, table.cast("i")[::2], table.cast("i")[1::2]
        # Static programs are often linked without the header.
        frames = []
        with contextlib.suppress(RewriteError):
            frames = sorted(read_frames(self._image).frames)
        return 0, [frame.start for frame in frames], [frame.entry for frame in frames]

    def _body(self, address: int) -> Cursor:
        cursor = Cursor(self._image.view(address), address)
        return cursor.part(cursor.integer(4))

    def _find(self, address: int) -> Row | None:
        base, starts, entries = self._index
        cursor = self._body(base + entries[bisect.bisect(starts, address - base) - 1])
        initial = self._body(cursor.address - cursor.integer(4))
        initial.take(4)
        cie = read_cie(initial)
        start = cursor.pointer(cie.address_encoding)
        function = range(start, start + cursor.pointer(cie.address_encoding & 0xF))
        cursor.take(cursor.leb() if cie.has_augmentation else 0)
        if address not in function:
            return None
        first = _run(initial, cie, Row(function), address)
        return _run(cursor, cie, first, address)


def _run(cursor: Cursor, cie: Cie, first: Row, address: int) -> Row:
    row, remembered, place, unit = first.copy(), [], first.function.start, cie.data_unit
    while place <= address and not cursor.is_at_end:
        op = cursor.integer(1)
        high, low = divmod(op, 0x40)
        if high == 1 or 2 <= op <= 4:  # advance_loc
            place += cie.code_unit * (low if high else cursor.integer(1 << op - 2))
        elif high == 2 or op in (0x05, 0x11, 0x14, 0x15):  # offset, val_offset
            register = low if high else cursor.leb()
            how = How.IS_OFFSET if op in (0x14, 0x15) else How.AT_OFFSET
            row.rules[register] = Rule(how, cursor.leb(op in (0x11, 0x15)) * unit)
        elif high == 3 or op in (0x06, 0x08):  # restore, same_value
            register = low if high else cursor.leb()
            row.rules.pop(register, None)
            if op != 0x08 and register in first.rules:
                row.rules[register] = first.rules[register]
        elif op == 0x01:  # set_loc
            place = cursor.pointer(cie.address_encoding)
        elif op in (0x07, 0x09):  # undefined, register
            register = cursor.leb()
            row.rules[register] = Rule(How.LOST) if op == 7 else Rule(How.IN_REGISTER, cursor.leb())
        elif op == 0x0A:  # remember_state
            remembered.append(row.copy())
        elif op == 0x0B:  # restore_state
            row = remembered.pop()
        elif op in (0x0C, 0x0D, 0x0E, 0x12, 0x13):  # def_cfa and its parts
            if op in (0x0C, 0x0D, 0x12):
                row.base, row.expression = cursor.leb(), b""
            if op != 0x0D:
                row.offset = cursor.leb(True) * unit if op >= 0x12 else cursor.leb()
        elif op == 0x0F:  # def_cfa_expression
            row.expression = cursor.take(cursor.leb())
        elif op in (0x10, 0x16):  # expression, val_expression
            register, how = cursor.leb(), How.AT_EXPRESSION if op == 0x10 else How.IS_EXPRESSION
            row.rules[register] = Rule(how, expression=cursor.take(cursor.leb()))
        elif op == 0x2E:  # GNU_args_size
            cursor.leb()
        elif op:
            raise ValueError(f"unknown call frame instruction {op:#x}")
    return row
