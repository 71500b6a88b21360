"""An instruction's operands and registers, and its text in AT&T syntax."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import capstone
from capstone import x86

from rewriter.x86.decode import UNKNOWN_MNEMONIC

_intel, _att = (capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64) for _ in range(2))
_intel.detail = True
_att.syntax = capstone.CS_OPT_SYNTAX_ATT

# capstone's own account of the first operand is wrong for many of these.
_STORES = (
    *("mov", "vmov", "kmov", "set", "stos", "pextr", "vpextr", "extract", "vextract"),
    *("fst", "fist", "fnst", "stmxcsr", "vstmxcsr"),
)
_LOADS = {"cmp", "test", "bt", "push", "call", "jmp", "ptest", "vptest"}
_UPDATES = ("cmpxchg", "rol", "ror", "rcl", "rcr", "cmov")
_ONLY_ADDRESSES = ("lea", "nop", "prefetch")
_ACCESSES = ["-", "r", "w", "rw"]
_ALWAYS_WIDE = {"call", "jmp", "push", "pop"}


class Word(NamedTuple):
    """The name of a register, of a type of operand or of an access."""

    name: str


NIL = Word("nil")


@dataclass(frozen=True)
class Address:
    """A memory operand."""

    size: int
    seg: Word
    disp: int
    base: Word
    index: Word
    scale: int


class Operand(NamedTuple):
    value: int | Word | Address
    type: Word
    access: Word
    size: int


class Details(NamedTuple):
    mnemonic: str
    """Intel's, with no prefix."""
    operands: tuple[Operand, ...] = ()
    """In AT&T's order, in which the destination comes last. A branch's counts from its start."""
    reads: frozenset[Word] = frozenset()
    writes: frozenset[Word] = frozenset()
    groups: frozenset[str] = frozenset()


@cache
def _register(number: int) -> Word:
    return Word(_intel.reg_name(number)) if number else NIL


REGISTERS = frozenset(map(_register, range(1, x86.X86_REG_ENDING)))


def _access(mnemonic: str, place: int, operand: x86.X86Op) -> int:
    if operand.type == x86.X86_OP_IMM:
        return capstone.CS_AC_READ
    if operand.type == x86.X86_OP_MEM and mnemonic.startswith(_ONLY_ADDRESSES):
        return 0
    if not place and mnemonic.startswith(_STORES):
        return capstone.CS_AC_WRITE
    if not place and mnemonic.startswith(_UPDATES):
        return capstone.CS_AC_READ | capstone.CS_AC_WRITE
    return capstone.CS_AC_READ if mnemonic in _LOADS else operand.access & 3 or capstone.CS_AC_READ


def _operand(mnemonic: str, place: int, operand: x86.X86Op) -> Operand:
    access, size = Word(_ACCESSES[_access(mnemonic, place, operand)]), operand.size
    if operand.type == x86.X86_OP_REG:
        return Operand(_register(operand.reg), Word("reg"), access, size)
    if operand.type == x86.X86_OP_IMM:
        half = 1 << 8 * (size or 8) - 1
        return Operand((operand.imm + half) % (2 * half) - half, Word("imm"), access, size)
    segment, base, index = (
        _register(getattr(operand.mem, part)) for part in ("segment", "base", "index")
    )
    address = Address(size, segment, operand.mem.disp, base, index, operand.mem.scale)
    return Operand(address, Word("mem"), access, size)


@lru_cache(1 << 17)
def details(data: bytes) -> Details:
    for found in _intel.disasm(data, 0, 1):
        mnemonic = found.mnemonic.rpartition(" ")[2]
        operands = [_operand(mnemonic, *each) for each in enumerate(found.operands)]
        reads, writes = (frozenset(map(_register, each)) for each in found.regs_access())
        groups = frozenset(map(found.group_name, found.groups))
        return Details(mnemonic, tuple(reversed(operands)), reads, writes, groups)
    return Details(UNKNOWN_MNEMONIC)


_intel_names: dict[str, str] = {}


def att_text(data: bytes, address: int) -> str:
    """As objdump has it, a mnemonic ends in a size only if no register shows that."""
    for _, _, mnemonic, operands in _att.disasm_lite(data, address, 1):
        if mnemonic not in _intel_names:
            _intel_names[mnemonic] = details(data).mnemonic
        plain = _intel_names[mnemonic]
        needs_size = plain not in _ALWAYS_WIDE and _has_only_memory(operands)
        if mnemonic.rpartition(" ")[2][:-1] == plain and not needs_size:
            mnemonic = mnemonic[:-1]
        return f"{mnemonic} {operands}".strip()
    return UNKNOWN_MNEMONIC


def _has_only_memory(operands: str) -> bool:
    parts = [part for part in operands.split(", ") if not part.startswith("$")]
    depth, has_register = 0, False
    for part in parts:
        has_register |= not depth and part.startswith("%") and ":" not in part
        depth += part.count("(") - part.count(")")
    return bool(operands and parts) and not has_register
