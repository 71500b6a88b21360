"""The arguments of a call, as the rows that calls.c evaluates."""

import enum
import os
from collections.abc import Callable
from typing import NamedTuple

from rewriter.instruction import Flow, Instruction
from rewriter.rules.attributes import Getter, read_attribute, read_field, read_operand
from rewriter.rules.subject import RIP, Subject
from rewriter.rules.tokens import Tokens
from rewriter.x86.encoding import opcode_offset
from rewriter.x86.operands import NIL, REGISTERS, Address, Word


class Kind(enum.IntEnum):
    CONSTANT = 0
    ADDRESS = 1
    REGISTER = 2
    MEMORY = 3
    FLAGS = 4
    STATE = 5
    BRANCH = 6


class Flag(enum.IntFlag):
    BY_POINTER = 1
    STATIC = 2
    FS = 4
    RELATIVE = 8
    NARROW = 16


class Argument(NamedTuple):
    """As struct argument. Bytes stand for the address of a copy of them."""

    value: int | bytes = 0
    kind: int = Kind.CONSTANT
    flags: int = 0
    size: int = 8
    base: int = -1
    scaled: int = -1
    scale: int = 1


Maker = Callable[[Instruction], Argument]

UNDEFINED = Argument()
# The words of struct rewriter_registers. calls.c knows that `reserved` stands for rsp.
_SAVED = ["r15", "r14", "r13", "r12", "r11", "r10", "r9", "r8"]
_SAVED += ["rbx", "rcx", "rdx", "rdi", "rflags", "rbp", "rsp", "rax", "rsi"]
_ADDRESSES = {"addr", "BB", "BB.addr", "F", "F.addr"}
_NUMBERS = {"imm": 1, "reg": 2, "mem": 3, "-": 0x80, "r": 0x81, "w": 0x82, "rw": 0x83}
# As conditions, after the processor's sixteen: loopne, loope, loop and jrcxz.
_LOOPS = range(0xE0, 0xE4)
_RETURN_ADDRESS = Address(8, NIL, 0, Word("rsp"), NIL, 1)


def _registers() -> dict[Word, Argument]:
    found = {}
    for slot, name in enumerate(_SAVED):
        short = name[1:]
        parts = [f"{name}d", f"{name}w", f"{name}b"]
        if not short.isdigit():
            parts = [f"e{short}", short, f"{short.removesuffix('x')}l"]
        for part, size in zip([name, *parts], (8, 4, 2, 1), strict=True):
            found[Word(part)] = Argument(0, Kind.REGISTER, size=size, base=slot)
        if short.endswith("x"):
            found[Word(f"{short[0]}h")] = Argument(1, Kind.REGISTER, size=1, base=slot)
    found[Word("rflags")] = Argument(0, Kind.FLAGS, size=2)
    return {word: row for word, row in found.items() if word in REGISTERS}


_REGISTERS = _registers()


def _of_value(site: Instruction, value: object, is_pointer: bool = False) -> Argument:
    flags, end = Flag.BY_POINTER * is_pointer, site.address + site.size
    if isinstance(value, int):
        return Argument((value % 2**64).to_bytes(8, "little") if is_pointer else value)
    if value == RIP and not is_pointer:
        return Argument(end, Kind.ADDRESS)
    if isinstance(value, Word):
        return _REGISTERS[value]._replace(flags=flags) if value in _REGISTERS else UNDEFINED
    if not isinstance(value, Address) or value.seg == Word("gs"):
        return UNDEFINED
    used = [_REGISTERS[each] for each in (value.base, value.index) if each in _REGISTERS]
    if value.index not in (NIL, Word("riz"), *_REGISTERS) or not (is_pointer or value.size <= 8):
        return UNDEFINED
    flags |= Flag.FS * (value.seg == Word("fs")) | Flag.RELATIVE * (value.base == RIP)
    flags |= Flag.NARROW * any(each.size == 4 for each in used)
    base, index = (_REGISTERS.get(each, UNDEFINED).base for each in (value.base, value.index))
    displacement = value.disp + end * (value.base == RIP)
    return Argument(displacement, Kind.MEMORY, flags, value.size, base, index, value.scale)


def _target(subject: Subject, site: Instruction) -> Argument:
    if site.target is not None:
        return Argument(site.target, Kind.ADDRESS)
    if site.flow in (Flow.CALL_INDIRECT, Flow.JUMP_INDIRECT):
        return _of_value(site, subject.operands(site)[0].value)
    return _of_value(site, _RETURN_ADDRESS) if site.flow == Flow.RETURN else UNDEFINED


def _next(subject: Subject, site: Instruction) -> Argument:
    if site.flow == Flow.BRANCH:
        opcode = site.data[opcode_offset(site.data, 0)]
        code = site.data[-5] if opcode == 0x0F else opcode
        condition = 16 + code % 16 if opcode in _LOOPS else code % 16
        if opcode != 0xC7:
            return Argument(site.target or 0, Kind.BRANCH, base=condition)
    elif (target := _target(subject, site)) != UNDEFINED:
        return target
    return Argument(site.address + site.size, Kind.ADDRESS)


def _string(text: str) -> Argument:
    return Argument(os.fsencode(text) + b"\0")


def parse_argument(subject: Subject, tokens: Tokens, is_after: bool) -> Maker:
    if tokens.accept("static"):
        inner = _unqualified(subject, tokens, is_after)
        return lambda site: (row := inner(site))._replace(
            flags=row.flags | Flag.STATIC * (row != UNDEFINED)
        )
    return _unqualified(subject, tokens, is_after)


def _unqualified(subject: Subject, tokens: Tokens, is_after: bool) -> Maker:
    is_pointer = bool(tokens.accept("&"))
    word = Word(tokens.peek().removeprefix("%"))
    if tokens.kind == "address" or word in REGISTERS:
        if is_pointer and word.name in ("rip", "rsp", "esp", "sp", "spl"):
            tokens.refuse(f"&{word.name}")
        if word in REGISTERS and word not in (RIP, *_REGISTERS):
            tokens.refuse(f"{word.name} as an argument")
        value = word if word in REGISTERS and tokens.take("name", "") else tokens.address()
        return lambda site: _of_value(site, value, is_pointer)
    if is_pointer and tokens.peek(1) != "[":
        named = Argument(subject.named_address(tokens), Kind.ADDRESS)
        return lambda site: named
    if tokens.kind in ("number", "string"):
        row = Argument(tokens.number()) if tokens.kind == "number" else _string(tokens.string())
        return lambda site: row
    name = tokens.take("name", "an argument")
    if operand := read_operand(subject, tokens, name):
        return _of_operand(tokens, operand, is_pointer)
    return _special(subject, name, is_after) or _of_attribute(subject, tokens, name)


def _of_operand(tokens: Tokens, operand: Getter, is_pointer: bool) -> Maker:
    is_number = tokens.peek() in (".type", ".access")
    get = read_field(tokens, operand).get
    if is_number:
        return lambda site: Argument(_NUMBERS[word.name]) if (word := get(site)) else UNDEFINED
    return lambda site: _of_value(site, get(site), is_pointer)


def _special(subject: Subject, name: str, is_after: bool) -> Maker | None:
    numbers: dict[int, int] = {}
    makers: dict[str, Maker] = {
        "base": lambda site: Argument(0, Kind.ADDRESS),
        "state": lambda site: Argument(0, Kind.STATE),
        "id": lambda site: Argument(numbers.setdefault(site.address, len(numbers))),
        "instr": lambda site: Argument(site.data),
        "bytes": lambda site: Argument(site.data),
        "asm.len": lambda site: Argument(len(subject.text(site))),
        "asm.size": lambda site: Argument(len(subject.text(site)) + 1),
        "target": lambda site: _target(subject, site),
        "next": lambda site: (
            Argument(site.address + site.size, Kind.ADDRESS) if is_after else _next(subject, site)
        ),
    }
    return makers.get(name)


def _of_attribute(subject: Subject, tokens: Tokens, name: str) -> Maker:
    attribute = read_attribute(subject, tokens, name)
    if not attribute or attribute.type not in ("number", "text"):
        tokens.refuse(f"the argument {name}")

    def make(site: Instruction) -> Argument:
        if (value := attribute.get(site)) is None:
            return UNDEFINED
        if attribute.type == "text":
            return _string(value[0])
        return Argument(int(value), Kind.ADDRESS if name in _ADDRESSES else Kind.CONSTANT)

    return make
