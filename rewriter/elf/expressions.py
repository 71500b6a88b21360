"""The DWARF expressions of unwind tables: PLT entries, realigned stacks, OpenSSL's assembly."""

import operator
from collections.abc import Callable, Mapping

from rewriter.elf.cursor import Cursor

_BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    0x1C: operator.sub,
    0x1E: operator.mul,
    0x21: operator.or_,
    0x22: operator.add,
    0x24: lambda value, count: value << min(count, 64),
    0x25: operator.rshift,
    0x27: operator.xor,
    0x29: operator.eq,
    0x2A: operator.ge,
    0x2B: operator.gt,
    0x2C: operator.le,
    0x2D: operator.lt,
    0x2E: operator.ne,
}
_DEREFERENCE, _CONSTANT_1U, _CONSTANT_U, _CONSTANT_S = 0x06, 0x08, 0x10, 0x11
_DUPLICATE, _DROP, _PLUS_CONSTANT, _LITERAL_0, _REGISTER_0 = 0x12, 0x13, 0x23, 0x30, 0x70


def evaluate(
    code: bytes, registers: Mapping[int, int], word: Callable[[int], int], *stack_at_start: int
) -> int:
    """Raises ValueError or LookupError if it cannot."""
    cursor, stack = Cursor(code), list(stack_at_start)
    while not cursor.is_at_end:
        op = cursor.integer(1)
        if op == _DROP:
            stack.pop()
            continue
        if op in _BINARY:
            value = _BINARY[op](stack.pop(-2), stack.pop())
        elif 0 <= op - _LITERAL_0 < 32:
            value = op - _LITERAL_0
        elif 0 <= op - _REGISTER_0 < 32:
            value = registers[op - _REGISTER_0] + cursor.leb(True)
        elif _CONSTANT_1U <= op < _CONSTANT_U:
            value = cursor.integer(1 << (op - _CONSTANT_1U) // 2, bool(op % 2))
        elif op in (_CONSTANT_U, _CONSTANT_S):
            value = cursor.leb(op == _CONSTANT_S)
        elif op == _DEREFERENCE:
            value = word(stack.pop())
        elif op == _PLUS_CONSTANT:
            value = stack.pop() + cursor.leb()
        elif op == _DUPLICATE:
            value = stack[-1]
        else:
            raise ValueError(f"unknown DWARF operation {op:#x}")
        stack.append(value % 2**64)
    return stack[-1]
