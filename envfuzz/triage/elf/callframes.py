"""The rules for unwinding from one address, from `.eh_frame`.

pyelftools parses every entry, which for a large library takes many seconds. This finds the one
entry through the sorted table of `.eh_frame_hdr`.
"""

import bisect
import contextlib
import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from envfuzz.triage.elf.cursor import Cursor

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


class _Common(NamedTuple):
    """A CIE."""

    code_unit: int
    data_unit: int
    encoding: int
    has_augmentation: bool
    instructions: bytes


class CallFrames:
    def __init__(self, view: Callable[[int], memoryview], header: int, section: range) -> None:
        """Addresses are as linked. The file may lack either the header or the section."""
        self._view, self._header, self._section = view, header, section
        self._commons: dict[int, _Common] = {}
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
        view = self._view(self._header)
        if self._header and view[3] == _TABLE_OF_OFFSETS:
            cursor = Cursor(view[4:])
            cursor.pointer(view[1])
            size = 8 * cursor.pointer(view[2])
            table = view[4 + cursor.at :][: min(size, (len(view) - 4 - cursor.at) // 8 * 8)]
            return self._header, table.cast("i")[::2], table.cast("i")[1::2]
        # Static programs are often linked without the header.
        found, address = [], self._section.start
        with contextlib.suppress(ValueError):
            while address in self._section and (size := Cursor(self._view(address)).integer(4)):
                if any(self._view(address)[4:8]):
                    found.append((self._entry(address)[0].start, address))
                address += 4 + size
        found.sort()
        return 0, [start for start, _ in found], [entry for _, entry in found]

    def _body(self, address: int) -> Cursor:
        cursor = Cursor(self._view(address), address)
        return cursor.part(cursor.integer(4))

    def _common(self, address: int) -> _Common:
        cursor = self._body(address)
        cursor.take(5)
        augmentation = bytes(iter(lambda: cursor.integer(1), 0)).decode("latin-1")
        code_unit, data_unit, encoding = cursor.leb(), cursor.leb(True), 0
        cursor.leb()
        extra = cursor.part(cursor.leb() if augmentation.startswith("z") else 0)
        for letter in augmentation:
            if letter == "R":
                encoding = extra.integer(1)
            elif letter == "L":
                extra.take(1)
            elif letter == "P":
                extra.pointer(extra.integer(1))
        return _Common(code_unit, data_unit, encoding, bool(augmentation), cursor.rest())

    def _entry(self, address: int) -> tuple[range, _Common, Cursor]:
        cursor = self._body(address)
        place = cursor.address - cursor.integer(4)
        common = self._commons.get(place) or self._commons.setdefault(place, self._common(place))
        start = cursor.pointer(common.encoding)
        function = range(start, start + cursor.pointer(common.encoding & 0xF))
        cursor.take(cursor.leb() if common.has_augmentation else 0)
        return function, common, cursor

    def _find(self, address: int) -> Row | None:
        base, starts, entries = self._index
        function, common, cursor = self._entry(
            base + entries[bisect.bisect(starts, address - base) - 1]
        )
        if address not in function:
            return None
        first = _run(Cursor(common.instructions), common, Row(function), address)
        return _run(cursor, common, first, address)


def _run(cursor: Cursor, common: _Common, first: Row, address: int) -> Row:
    row, remembered, place, unit = first.copy(), [], first.function.start, common.data_unit
    while place <= address and not cursor.is_at_end:
        op = cursor.integer(1)
        high, low = divmod(op, 0x40)
        if high == 1 or 2 <= op <= 4:  # advance_loc
            place += common.code_unit * (low if high else cursor.integer(1 << op - 2))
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
            place = cursor.pointer(common.encoding)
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
