"""The lengths of common instructions, for every offset of the code at once.

This only finds where instructions start. What they are is for capstone to say, which is asked about
one instruction of each kind, and has to agree on its length.
"""

from collections.abc import Iterable

import numpy as np

from rewriter._arrays import Array, view

# An opcode's form. The low bits are the size of its immediate.
_IMMEDIATE, _MODRM, _KNOWN = 7, 8, 16
_NARROWS = 32  # an operand-size prefix makes its immediate two bytes shorter
_PREFIX_LIMIT = 7


def _table(*rows: tuple[Iterable[int], int]) -> bytes:
    table = bytearray(256)
    for opcodes, form in rows:
        for opcode in opcodes:
            table[opcode] = form
    return bytes(table)


def _forms(*rows: tuple[str, int]) -> bytes:
    """Each row has opcodes and ranges of them in hex, such as `50-5f 90`."""
    return _table(
        *(
            (range(int(span[:2], 16), int(span[-2:], 16) + 1), form | _KNOWN)
            for spans, form in rows
            for span in spans.split()
        )
    )


_ONE_BYTE = _forms(
    ("50-5f 90-99 9c-9f a4-a7 aa-af c3 c9 cc f4 f5 f8-fd", 0),
    ("04 0c 14 1c 24 2c 34 3c 6a 70-7f a8 b0-b7 e0-e3 eb", 1),
    ("05 0d 15 1d 25 2d 35 3d 68 a9 b8-bf", 4 | _NARROWS),
    ("e8 e9", 4),
    ("00-03 08-0b 10-13 18-1b 20-23 28-2b 30-33 38-3b 63 84-8b 8d d0-d3 d8-df f6 f7 fe ff", _MODRM),
    ("6b 80 83 c0 c1 c6", _MODRM | 1),
    ("69 81 c7", _MODRM | 4 | _NARROWS),
)
_AFTER_0F = _forms(
    ("05 0b 31 a2 c8-cf", 0),
    ("80-8f", 4),
    ("10-18 1e 1f 28-2f 38 40-6f 74-76 7e 7f 90-9f a3 a5 ab ad-b1 b3 b6-b8 bb-c1 c3 d0-fe", _MODRM),
    ("3a 70-73 a4 ac ba c2 c4-c6", _MODRM | 1),
)
_PREFIX = _table((b"\x26\x2e\x36\x3e\x64\x65\x66\xf0\xf2\xf3", 1))
# The ModRM byte itself, a SIB byte, and a displacement.
_OPERAND = bytes(
    1 + (mode != 3 and base == 4) + (4 * (base == 5), 1, 4, 0)[mode]
    for mode, base in ((modrm >> 6, modrm & 7) for modrm in range(256))
)


def _later(values: Array, distance: int = 1) -> Array:
    return np.roll(values, -distance)


def measure(data: bytes) -> tuple[Array, Array]:
    """For each offset, the length of an instruction there, or 0 if it is not a common one; and
    how many bytes it has up to its ModRM byte, which decide what kind it is.

    The data must end in zeros.
    """
    first = view(data)
    second = _later(first)
    operand = view(data.translate(_OPERAND)) + ((first & 0xC7 == 4) & (second & 7 == 5)) * _u(4)
    is_escape = first == 0x0F
    is_long_escape = is_escape & (second | 2 == 0x3A)
    form = view(data.translate(_ONE_BYTE)) + is_escape * _later(view(data.translate(_AFTER_0F)))
    # In the groups f6 and f7, only `test` has an immediate.
    is_test = (first | 1 == 0xF7) & (second & 0x30 == 0)
    form += is_test * ((first & 1) * _u(3 | _NARROWS) + _u(1))
    opcode = _u(1) + is_escape + is_long_escape
    has_modrm = form & _MODRM != 0
    operand = np.select(
        [is_long_escape, is_escape], [_later(operand, 3), _later(operand, 2)], _later(operand)
    )
    length = (opcode + has_modrm * operand + (form & _IMMEDIATE)) * (form & _KNOWN != 0)
    head, narrows = opcode + has_modrm, form & _NARROWS != 0

    is_rex = (first & 0xF0 == 0x40) & (_later(length) != 0)
    is_wide = is_rex & (first & 8 != 0)
    length += is_rex * (_later(length) + _u(1)) + (is_wide & (second & 0xF8 == 0xB8)) * _u(4)
    head += is_rex * _later(head)
    narrows |= is_rex & ~is_wide & _later(narrows)

    waiting = np.flatnonzero(view(data.translate(_PREFIX)))
    for _ in range(_PREFIX_LIMIT):
        is_ready = length[waiting + 1] != 0
        at, waiting = waiting[is_ready], waiting[~is_ready]
        is_narrow = first[at] == 0x66
        length[at] = length[at + 1] + _u(1) - (is_narrow & narrows[at + 1]) * _u(2)
        head[at] = head[at + 1] + _u(1)
        narrows[at] = narrows[at + 1] & ~is_narrow
    return length, head


def _u(value: int) -> np.uint8:
    """Keeps the arrays at a byte for each item."""
    return np.uint8(value)
