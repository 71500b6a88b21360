"""What a file has names for: its sections, symbols, functions and imports."""

import re
import struct
from typing import Literal, NamedTuple

from rewriter.elf import linking
from rewriter.elf.frames import Frames
from rewriter.elf.golang import go_functions
from rewriter.elf.image import SHF_ALLOC, Image, string_at

Kind = Literal["function", "object", "label"]

_KINDS: dict[int, Kind] = {
    linking.STT_FUNC: "function",
    linking.STT_GNU_IFUNC: "function",
    linking.STT_OBJECT: "object",
    linking.STT_NOTYPE: "label",
}
_SHN_ABS = 0xFFF1
# An optional endbr64 and bnd, then a jump through the GOT.
_PLT_JUMP = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)
# In _start: the first argument of __libc_start_main, by lea or mov, and then the call.
_MAIN_ARGUMENT = re.compile(
    rb"(?:\x48\x8d\x3d(....)|(?:\x48\xc7\xc7|\xbf)(....))(?:\xff\x15|\x67?\xe8)", re.DOTALL
)
_START_SIZE = 64


class Section(NamedTuple):
    name: str
    address: int
    size: int


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    kind: Kind


class Function(NamedTuple):
    name: str | None
    """None if only its unwind entry shows it."""
    address: int
    size: int


class Import(NamedTuple):
    name: str
    got: int | None
    """The word that the loader fills with its address."""
    plt: int | None
    """The stub that direct calls go to."""


def sections(image: Image) -> list[Section]:
    return [
        Section(name, each.address, each.size)
        for each, name in zip(image.sections, image.section_names, strict=True)
        if each.flags & SHF_ALLOC
    ]


def symbols(image: Image) -> list[Symbol]:
    tables = [
        (linking.static_symbols(image), linking.static_strings(image)),
        (linking.dynamic_symbols(image), image.dynamic_strings),
    ]
    found = {
        Symbol(string_at(names, row.name).split("@")[0], row.value, row.size, _KINDS[row.type])
        for rows, names in tables
        for row in rows
        if row.name and row.section not in (0, _SHN_ABS) and row.type in _KINDS
    }
    if not any(each.kind == "function" for each in found):
        names, rows = go_functions(image)
        found |= {Symbol(string_at(names, name), at, size, "function") for at, size, name in rows}
    return sorted(found, key=lambda each: (each.address, each.name))


def functions(image: Image, frames: Frames) -> list[Function]:
    """Of several names for one function, it has the plainest."""
    stubs = [range(s.address, s.address + s.size) for s in sections(image) if ".plt" in s.name]
    found = {
        frame.start: Function(None, frame.start, frame.end - frame.start)
        for frame in frames.frames
        if not any(frame.start in each for each in stubs)
    }
    named = [each for each in symbols(image) if each.kind == "function"]
    main = _main(image)
    if main in found:
        found[main] = found[main]._replace(name="main")
    named.sort(key=lambda each: (each.name.startswith("_"), len(each.name), each.name))
    for name, address, size, _ in reversed(named):
        found[address] = Function(name, address, size or found.get(address, (0, 0, 0))[2])
    return [found[address] for address in sorted(found)]


def _main(image: Image) -> int:
    """As the C library's start-up code shows it, even in a stripped program; or 0."""
    entry = image.header.entry
    if not (found := _MAIN_ARGUMENT.search(image.view(entry)[:_START_SIZE])):
        return 0
    number: int = struct.unpack("<i", found[1] or found[2])[0]
    return entry + found.end(1) + number if found[1] else number


def imports(image: Image) -> list[Import]:
    rows = linking.dynamic_symbols(image)
    stubs = {
        section.address + found.end() + struct.unpack("<i", found[1])[0]: section.address
        + found.start()
        for section in sections(image)
        if section.name.startswith(".plt")
        for found in _PLT_JUMP.finditer(image.view(section.address)[: section.size])
    }
    slots = {
        each.symbol: each.address
        for each in sorted(linking.relocations(image), key=lambda each: each.address in stubs)
        if each.type in (linking.R_GLOB_DAT, linking.R_JUMP_SLOT)
    }
    return [
        Import(string_at(image.dynamic_strings, row.name), got, stubs.get(got or 0))
        for index, row in enumerate(rows)
        for got in [slots.get(index)]
        if row.name and (not row.section or got in stubs)
    ]
