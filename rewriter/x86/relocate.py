"""The forms that a branch or call takes once it runs at another address."""

import numpy as np

from rewriter._arrays import Array, view
from rewriter.elf.unwind import IN_CALL
from rewriter.x86.assembly import RESUME, Code, Field, Shape, Step, assemble
from rewriter.x86.decode import CALL, Decoder
from rewriter.x86.encoding import modrm_offset, opcode_offset

JMP, JMP_SHORT, INT3 = 0xE9, 0xEB, 0xCC
JUMP_SIZE, SHORT_JUMP_SIZE = 5, 2

_XBEGIN = b"\xc7\xf8"
_MODRM_OPERATION, _MODRM_PUSH = 0x38, 0x30

# The callee's address is on the stack. The original return address takes its place, and the
# address is read from just below the stack pointer, which signal handlers leave alone.
_CALL_PUSHED = """
    push qword ptr [rsp]
    push rax
    lea rax, [rip + $back]
    mov [rsp + 16], rax
    pop rax
    lea rsp, [rsp + 8]
    jmp qword ptr [rsp - 8]
"""


def condition(decoder: Decoder, at: int) -> int | None:
    """A branch's condition code; `loop`, `jrcxz` and `xbegin` have none."""
    start = opcode_offset(decoder.data, at)
    if decoder.data[start] == 0x0F:
        return decoder.data[start + 1] & 0xF
    return decoder.data[start] & 0xF if decoder.data[start] >> 4 == 7 else None


def conditions(decoder: Decoder, at: Array) -> Array:
    """`condition` of each, with -1 for None."""
    sizes = view(decoder.length)[at]
    opcodes = view(decoder.data)[at + sizes - np.where(sizes < 5, 2, 5)].astype(np.int64)
    return np.where(opcodes >> 4 == np.where(sizes < 5, 7, 8), opcodes & 0xF, -1)


def odd_branch(decoder: Decoder, at: int) -> Code:
    """Code that goes to `$resume` when a branch with no condition code would be taken."""
    opcode = _XBEGIN
    if decoder.is_short(at):
        # These have only a short form: it skips a jump that in turn skips the long one.
        opcode = decoder.data[at : at + decoder.length[at] - 1]
        opcode += bytes((SHORT_JUMP_SIZE, JMP_SHORT, JUMP_SIZE, JMP))
    field = Field(len(opcode), len(opcode) + 4)
    return Code(Shape(opcode + bytes(4), (field,), (Step(0, 0, 0),)), (RESUME,))


def real_call(decoder: Decoder, at: int) -> Code:
    """The call itself, which returns to wherever it is placed."""
    size = decoder.length[at]
    data = decoder.data[at : at + size]
    steps = (Step(0, 0, 0), Step(1, size, IN_CALL))
    if decoder.flow[at] == CALL:
        target = decoder.address + decoder.target(at)
        return Code(Shape(data, (Field(size - 4, size),), steps), (target,))
    return _with_operand(decoder, at, data, steps)


def emulated_call(decoder: Decoder, at: int) -> list[Code]:
    """An indirect call that pushes its original return address, for unwinders to find."""
    end = at + decoder.length[at]
    push = bytearray(decoder.data[at:end])
    modrm = modrm_offset(decoder.data, at) - at
    push[modrm] = push[modrm] & ~_MODRM_OPERATION | _MODRM_PUSH
    rest = assemble(_CALL_PUSHED, back=decoder.address + end)
    return [_with_operand(decoder, at, bytes(push), (Step(0, 0, 0),)), rest]


def _with_operand(decoder: Decoder, at: int, data: bytes, steps: tuple[Step, ...]) -> Code:
    if not decoder.displacement[at]:
        return Code(Shape(data, (), steps), ())
    field = Field(decoder.displacement[at], len(data))
    return Code(Shape(data, (field,), steps), (decoder.address + decoder.referent(at),))
