"""Assembling a snippet once, and binding it to addresses many times."""

import re
import string
import struct
from functools import cache
from typing import NamedTuple

import keystone
import numpy as np

from rewriter._arrays import Array
from rewriter.errors import AssemblyError
from rewriter.x86.decode import CALL, CALL_INDIRECT, DIRECT, Decoder

# Stands for the address that follows the hooked instruction, wherever that comes to run.
RESUME = -1

# keystone has no relocations, so each name is assembled as a number that can be found again.
_PLACEHOLDER = 0x7A5B0000
_COMMENT = re.compile(r"#.*")
_STACK_ADJUSTMENT = re.compile(r"(?:(add|sub) rsp,|lea rsp, \[rsp ([+-])) (0x[0-9a-f]+|\d+)\]?")


class Field(NamedTuple):
    """A 32-bit distance, counted from the end of its instruction."""

    offset: int
    end: int


class Step(NamedTuple):
    """For unwinding: from `offset` on, the program counter reads `pc` and `depth` is pushed."""

    offset: int
    pc: int
    depth: int


class Shape(NamedTuple):
    data: bytes
    fields: tuple[Field, ...]
    steps: tuple[Step, ...]


class Code(NamedTuple):
    """Code that can be placed anywhere, made by `Template.bind`. Its fields are private."""

    shape: Shape
    targets: tuple[int, ...]


class Template:
    """Intel-syntax assembly in which `$name` stands for a link-time address.

    A name may be a RIP-relative operand (`[rip + $name]`) or the target of a call or jump.
    `$resume` is predefined in code that runs before an instruction: it is the address just after
    that instruction, wherever it comes to run. `#` starts a comment.
    """

    def __init__(self, source: str) -> None:
        pattern = string.Template(_COMMENT.sub("", source))
        if not pattern.is_valid():
            raise AssemblyError("a `$` must be followed by a name")
        names = dict(enumerate(pattern.get_identifiers(), _PLACEHOLDER))
        data = _assemble(pattern.substitute({name: hex(number) for number, name in names.items()}))
        decoder = Decoder(data, 0)
        decoder.sweep(0, len(data))
        uses = _find_names(decoder, names)
        self._names = [name for name, _ in uses]
        if lost := set(names.values()) - set(self._names):
            raise AssemblyError(f"${min(lost)} must be a branch target or `[rip + ${min(lost)}]`")
        self._shape = Shape(data, tuple(field for _, field in uses), _find_steps(decoder))

    def bind(self, **addresses: int) -> Code:
        """Give each name its address."""
        return self._bind(addresses)

    def _bind_all(self, count: int, addresses: dict[str, Array | int]) -> tuple[Shape, Array]:
        """With a row of targets for each of `count` uses."""
        self._bind(dict.fromkeys(addresses, 0))
        targets = np.empty((count, len(self._names)), np.int64)
        for column, name in enumerate(self._names):
            targets[:, column] = RESUME if name == "resume" else addresses[name]
        return self._shape, targets

    def _bind(self, addresses: dict[str, int]) -> Code:
        addresses["resume"] = RESUME
        try:
            return Code(self._shape, tuple(map(addresses.__getitem__, self._names)))
        except KeyError as error:
            raise AssemblyError(f"no address is given for ${error.args[0]}") from None


def assemble(source: str, /, **addresses: int) -> Code:
    """`Template(source).bind(**addresses)`, assembling each source only once."""
    return _template(source)._bind(addresses)


_template = cache(Template)


def place(code: Code, address: int) -> bytes:
    """The bytes of `code` when it lies at `address`."""
    data = bytearray(code.shape.data)
    for (offset, end), target in zip(code.shape.fields, code.targets, strict=True):
        struct.pack_into("<i", data, offset, target - address - end)
    return bytes(data)


def _assemble(source: str) -> bytes:
    try:
        data, _ = keystone.Ks(keystone.KS_ARCH_X86, keystone.KS_MODE_64).asm(source, as_bytes=True)
    except (keystone.KsError, UnicodeError) as error:
        raise AssemblyError(f"cannot assemble {source.strip()!r}: {error}") from None
    if not data and source.strip():
        raise AssemblyError(f"cannot assemble {source.strip()!r}")
    return bytes(data or b"")


def _find_names(decoder: Decoder, names: dict[int, str]) -> list[tuple[str, Field]]:
    uses = []
    for at in decoder.starts(0, decoder.size):
        end = at + decoder.length[at]
        if decoder.flow[at] in DIRECT:
            number, offset = decoder.target(at), end - 4
            is_inside = 0 <= number <= decoder.size
        elif decoder.displacement[at]:
            number, offset = decoder.referent(at) - end, at + decoder.displacement[at]
            is_inside = (
                0 <= decoder.referent(at) <= decoder.size and "s:[" not in decoder.text(at)[1]
            )
        else:
            continue
        if number in names:
            uses.append((names[number], Field(offset, end)))
        elif not is_inside:
            # keystone also turns some absolute operands, such as `fs:[40]`, into RIP-relative ones.
            text = " ".join(decoder.text(at))
            raise AssemblyError(f"`{text}` depends on where it is placed: use a $name or register")
    return uses


def _find_steps(decoder: Decoder) -> tuple[Step, ...]:
    steps = []
    depth = 0
    for at in decoder.starts(0, decoder.size):
        steps.append(Step(at, at, depth))
        if decoder.flow[at] in (CALL, CALL_INDIRECT):
            # An unwinder looks up the byte before a return address.
            steps.append(Step(at + 1, at + decoder.length[at], depth))
        depth += _stack_growth(*decoder.text(at))
    return tuple(steps)


def _stack_growth(mnemonic: str, operands: str) -> int:
    if mnemonic in ("push", "pushfq"):
        return 8
    if mnemonic in ("pop", "popfq"):
        return -8
    if match := _STACK_ADJUSTMENT.fullmatch(f"{mnemonic} {operands}"):
        return int(match[3], 0) * (1 if match[1] == "sub" or match[2] == "-" else -1)
    return 0
