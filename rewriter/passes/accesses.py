"""Checks on loads and stores, for a heap whose forbidden bytes all hold one value.

A check compares the last byte of the access with that value, which needs no register and no
shadow memory. On a match, which may be chance, it calls the address in the second half of the
hook slot, with the access's address in `rdi`. On the stack are the return address, the kind of
access, the program's `rdi`, and the red zone. The callee restores all, and returns to a `nop`
whose operand names the instruction.
"""

import re
from typing import NamedTuple

from rewriter import Flags, Flow, Instruction, Rewrite, assemble

POISON = 0xF5
# A kind is the logarithm of the size, and these.
WRITES, REPEATS = 8, 16

_SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32, "zmmword": 64}
_BASE = r"r(?:[abcd]x|[sd]i|bp|\d+)"
_OPERAND = re.compile(
    rf"\b({'|'.join(_SIZES)}) ptr \[({_BASE}(?: \+ {_BASE}(?:\*\d)?)?)(?: ([+-]) (\w+))?\]"
)
# These touch no memory, or not the bytes that they name.
_INDIRECT = re.compile(r"lea|prefetch|cl(flush|wb)|bt[crs]?$|v?p?maskmov|rep[ne]|f?x(save|rstor)")
_ONLY_READS = re.compile(r"(cmp|test|push|i?mul|i?div|v?ldmxcsr|f(?!i?st|nst|bstp)\w+)$")
# Compilers copy structures with these. Other vector loads may run past their data on purpose.
_COPIES = re.compile(r"v?mov(ups|upd|dqu)$")

_CALL = """
    push rdi
    lea rdi, [{address}]
    push {kind}
    call qword ptr [rip + $handler]
    nop dword ptr [rip + $site]
"""
_ALWAYS = f"lea rsp, [rsp - 128]{_CALL}"
_WITH_FLAGS = f"""
    cmp byte ptr [{{last}}], {POISON}
    jne done
    {_ALWAYS}
done:
"""
_WITHOUT_FLAGS = f"""
    lea rsp, [rsp - 128]
    push rcx
    movzx ecx, byte ptr [{{last}}]
    lea ecx, [rcx - {POISON}]
    jrcxz match
    pop rcx
    lea rsp, [rsp + 128]
    jmp done
match:
    pop rcx
    {_CALL}
done:
"""


class _Access(NamedTuple):
    registers: str
    displacement: int
    size: int
    flags: int


def check_accesses(rewrite: Rewrite) -> None:
    handler = rewrite.hook_slot() + 8
    for block in rewrite.blocks():
        rewrite.chain(block.address, block.end)
    for instruction in rewrite.instructions(Flow.PLAIN):
        for access in _accesses(instruction):
            source = _check(access, rewrite.live_flags(instruction.address))
            code = assemble(source, handler=handler, site=instruction.address)
            rewrite.before(instruction, code, may_trap=False)


def _accesses(instruction: Instruction) -> list[_Access]:
    """Those that can reach the heap: not by way of rsp, rip, a segment or a fixed address."""
    operands = instruction.operands
    matches = list(_OPERAND.finditer(operands))
    if not matches or "{" in operands:
        return []
    mnemonic = instruction.mnemonic.removeprefix("lock ")
    if _INDIRECT.match(mnemonic):
        return []
    accesses = []
    for match in matches:
        size, registers = _SIZES[match[1]], match[2]
        displacement = int(match[3] + match[4], 0) if match[3] else 0
        writes = match.start() == 0 and not _ONLY_READS.match(mnemonic)
        is_local = registers == "rbp" and displacement < 0
        is_scan = size >= 16 and not writes and not (size == 16 and _COPIES.match(mnemonic))
        if not is_local and not is_scan and displacement + size < 2**31:
            flags = WRITES * writes | REPEATS * mnemonic.startswith("rep ")
            accesses.append(_Access(registers, displacement, size, flags))
    return accesses


def _check(access: _Access, live: Flags) -> str:
    template = _ALWAYS if access.flags & REPEATS else _WITHOUT_FLAGS if live else _WITH_FLAGS
    return template.format(
        address=f"{access.registers} {access.displacement:+#x}",
        last=f"{access.registers} {access.displacement + access.size - 1:+#x}",
        kind=access.size.bit_length() - 1 | access.flags,
    )
