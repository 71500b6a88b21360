"""The attributes of an instruction, such as `call`, `op[0].base` and `F.name`."""

import random
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rewriter.instruction import Flow, Instruction
from rewriter.rules.subject import Span, Subject
from rewriter.rules.tokens import Tokens
from rewriter.x86.operands import Address, Operand, details

Type = Literal["number", "text", "pattern", "word", "operand", "set"]
Getter = Callable[[Instruction], Any]
"""Gives None where the attribute is undefined. A text is a tuple of its spellings."""


class Value(NamedTuple):
    type: Type
    get: Getter


_JUMPS = {Flow.JUMP, Flow.JUMP_INDIRECT, Flow.BRANCH}
_FLOWS = {
    **dict.fromkeys(["jmp", "jump"], _JUMPS),
    **dict.fromkeys(["jcc", "condjump"], frozenset({Flow.BRANCH})),
    **dict.fromkeys(["return", "ret"], frozenset({Flow.RETURN})),
    "call": {Flow.CALL, Flow.CALL_INDIRECT},
}
_GROUPS = {
    "x87": {"fpu"},
    "mmx": {"mmx"},
    "sse": {"sse1", "sse2", "sse3", "ssse3", "sse41", "sse42"},
    "avx": {"avx"},
    "avx2": {"avx2"},
    "avx512": {"avx512"},
}
_LISTS: dict[str, Callable[[Operand], bool]] = {
    "op": lambda each: True,
    "src": lambda each: each.access.name != "w",
    "dst": lambda each: "w" in each.access.name,
    "imm": lambda each: each.type.name == "imm",
    "reg": lambda each: each.type.name == "reg",
    "mem": lambda each: each.type.name == "mem",
}
_FIELDS: dict[str, Type] = {
    **dict.fromkeys(["type", "access", "seg", "base", "index"], "word"),
    **dict.fromkeys(["size", "disp", "scale"], "number"),
}
# Disassemblers differ in the names of conditions.
_CONDITIONS = {"e": "z", "ne": "nz", "a": "nbe", "ae": "nb", "g": "nle", "ge": "nl"}
_ALIASES = {
    start + ours: start + theirs
    for start in ("j", "set", "cmov")
    for ours, theirs in _CONDITIONS.items()
} | {"movabs": "mov"}
_RAND_MAX = 2**31 - 1


def _mnemonics(site: Instruction) -> tuple[str, ...]:
    name = site.mnemonic.rpartition(" ")[2]
    return name, _ALIASES.get(name, name)


def _texts(text: str) -> tuple[str, ...]:
    return text, text.replace(", ", ",")


def _of_span(find: Callable[[Instruction], Span | None], get: Callable[..., Any]) -> Getter:
    return lambda site: get(span, site) if (span := find(site)) else None


def _span_attributes(subject: Subject) -> dict[str, Value]:
    numbers: dict[str, Callable[[Span, Instruction], int]] = {
        "": lambda span, site: span.address,
        ".addr": lambda span, site: span.address,
        ".offset": lambda span, site: site.offset + span.address - site.address,
        ".entry": lambda span, site: span.address == site.address,
        ".best": lambda span, site: span.address == site.address,
        ".exit": lambda span, site: span.address + span.size == site.address + site.size,
        ".size": lambda span, site: span.size,
        ".len": lambda span, site: subject.count(span),
    }
    names = {"F.name": subject.function, "function": subject.function, "section": subject.section}
    return {
        start + end: Value("number", _of_span(find, get))
        for start, find in {"F": subject.function, "BB": subject.block}.items()
        for end, get in numbers.items()
    } | {
        name: Value("text", _of_span(find, lambda span, site: span.names or None))
        for name, find in names.items()
    }


def _plain_attributes(subject: Subject) -> dict[str, Value]:
    def has_flow(name: str) -> Getter:
        return lambda site: site.flow in _FLOWS[name]

    def has_group(name: str) -> Getter:
        return lambda site: bool(details(site.data).groups & _GROUPS[name])

    numbers: dict[str, Getter] = {
        "true": lambda site: True,
        "false": lambda site: False,
        "addr": lambda site: site.address,
        "offset": lambda site: site.offset,
        "size": lambda site: site.size,
        "target": subject.target,
        # The same input has to give the same output.
        "random": lambda site: random.Random(site.address).randint(0, _RAND_MAX),
        **{name: has_flow(name) for name in _FLOWS},
        **{name: has_group(name) for name in _GROUPS},
    }
    return {name: Value("number", get) for name, get in numbers.items()} | {
        "asm": Value("text", lambda site: _texts(subject.text(site))),
        "mnemonic": Value("text", _mnemonics),
        "reads": Value("set", lambda site: details(site.data).reads),
        "writes": Value("set", lambda site: details(site.data).writes),
        "regs": Value("set", lambda site: details(site.data).reads | details(site.data).writes),
    }


def read_operand(subject: Subject, tokens: Tokens, name: str) -> Getter | None:
    """After its name, as in `src[1]`. The getter gives an `Operand`."""
    if name not in _LISTS or tokens.peek() != "[":
        return None
    if (index := tokens.index()) < 0:
        tokens.fail("operands count from 0")

    def get(site: Instruction) -> Operand | None:
        found = [each for each in subject.operands(site) if _LISTS[name](each)]
        return found[index] if index < len(found) else None

    return get


def read_field(tokens: Tokens, operand: Getter) -> Value:
    if not tokens.peek().startswith("."):
        return Value("operand", lambda site: found.value if (found := operand(site)) else None)
    if (field := tokens.take("name", "a field")[1:]) not in _FIELDS:
        tokens.fail(f"an operand has no field {field}: it has {', '.join(_FIELDS)}")

    def get(site: Instruction) -> object:
        found = operand(site)
        if field in Operand._fields or not found:
            return found and getattr(found, field)
        return getattr(found.value, field) if isinstance(found.value, Address) else None

    return Value(_FIELDS[field], get)


def _of_neighbour(subject: Subject, tokens: Tokens, name: str) -> Value:
    """As in `BB[-1].mnemonic`."""
    distance, wanted = tokens.index(), tokens.take("name", "an attribute").removeprefix(".")
    find = {"BB": subject.block, "F": subject.function}.get(name, lambda site: Span(0, 0))
    if not (inner := read_attribute(subject, tokens, wanted)):
        tokens.fail(f"no attribute is named {wanted}")

    def get(site: Instruction) -> object:
        other = subject.neighbour(site, distance)
        return inner.get(other) if other and find(site) and find(other) == find(site) else None

    return Value(inner.type, get)


def read_attribute(subject: Subject, tokens: Tokens, name: str) -> Value | None:
    """After its first name. None if there is no such attribute."""
    if name == "plugin":
        tokens.refuse("plugin(…)")
    if operand := read_operand(subject, tokens, name):
        return read_field(tokens, operand)
    if tokens.peek() == "[" and name in ("I", "BB", "F"):
        return _of_neighbour(subject, tokens, name)
    if tokens.peek() == "[":
        tokens.refuse(f"{name}[…], a column of a CSV file,")
    if name.endswith(".size") and (belongs := _LISTS.get(name.removesuffix(".size"))):
        return Value("number", lambda site: sum(map(belongs, subject.operands(site))))
    return (_plain_attributes(subject) | _span_attributes(subject)).get(name)
