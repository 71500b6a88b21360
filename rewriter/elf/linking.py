"""Symbol and relocation tables.

These are flat arrays. Unpacking them directly takes less time than importing lief does.
"""

import io
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple

from rewriter.elf.image import DT_STRTAB, Image, string_at

STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_FILE, STT_GNU_IFUNC = 0, 1, 2, 4, 10
R_GLOB_DAT, R_JUMP_SLOT, _R_RELATIVE = 6, 7, 8

_SHT_SYMTAB, _SHT_DYNSYM = 2, 11
_DT_SYMTAB = 6
# Each table's address tag, with its size tag.
_DT_RELA, _DT_JMPREL, _DT_RELR = (7, 8), (23, 2), (36, 35)
_SYMBOL = struct.Struct("<IBBHQQ")
_RELA = struct.Struct("<QIIq")
_WORD = struct.Struct("<Q")


class Symbol(NamedTuple):
    name: int
    info: int
    other: int
    section: int
    value: int
    size: int

    @property
    def type(self) -> int:
        return self.info & 0xF

    @property
    def is_local(self) -> bool:
        return not self.info >> 4


class Relocation(NamedTuple):
    address: int
    type: int
    symbol: int
    addend: int


def static_symbols(image: Image) -> list[Symbol]:
    return _symbols(_section_data(image, _SHT_SYMTAB))


def dynamic_symbols(image: Image) -> list[Symbol]:
    if image.sections or _DT_SYMTAB not in image.tags:
        return _symbols(_section_data(image, _SHT_DYNSYM))
    # Without section headers, only the hash table tells how many there are.
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    try:
        segments = ELFFile(io.BytesIO(image.data)).iter_segments()
        count = next(it.num_symbols() for it in segments if isinstance(it, DynamicSegment))
    except (ELFError, OverflowError, ValueError, struct.error) as error:
        raise image.corrupt("its dynamic symbols cannot be counted") from error
    return _symbols(image.view(image.tags[_DT_SYMTAB])[: count * _SYMBOL.size])


def static_strings(image: Image) -> bytes:
    links = [section.link for section in image.sections if section.type == _SHT_SYMTAB]
    return image.contents(image.sections[links[0] % len(image.sections)]) if links else b""


def dynamic_names(image: Image, defined: bool) -> set[str]:
    """Of the symbols that it exports, or else of those that it imports."""
    symbols = (each for each in dynamic_symbols(image) if bool(each.section) == defined)
    return {string_at(image.dynamic_strings, each.name) for each in symbols}


def find_dynamic_symbol(image: Image, symbols: list[Symbol], name: bytes) -> Symbol | None:
    names, name = image.view(image.tags.get(DT_STRTAB, 0)), name + b"\0"
    return next((it for it in symbols if names[it.name : it.name + len(name)] == name), None)


def exported_values(image: Image, names: Container[str]) -> Iterator[tuple[str, int, int]]:
    """Each of these that it defines, with the address of the symbol's value, and that value."""
    for index, symbol in enumerate(dynamic_symbols(image)):
        if symbol.section and (name := string_at(image.dynamic_strings, symbol.name)) in names:
            yield name, image.tags[_DT_SYMTAB] + index * _SYMBOL.size + _WORD.size, symbol.value


def word_at(image: Image, address: int) -> int:
    return int.from_bytes(image.view(address)[:8], "little")


def _relocation_rows(image: Image) -> Iterator[tuple[int, ...]]:
    for tags in (_DT_RELA, _DT_JMPREL):
        yield from _records(_table(image, *tags), _RELA)
    following = 0
    for (entry,) in _records(_table(image, *_DT_RELR), _WORD):
        # An even entry is an address. An odd one is a bitmap of the 63 words that follow.
        start, bitmap = (following, entry >> 1) if entry & 1 else (entry, 1)
        for index in range(bitmap.bit_length()):
            if bitmap >> index & 1:
                yield start + 8 * index, _R_RELATIVE, 0, word_at(image, start + 8 * index)
        following = start + 8 * (63 if entry & 1 else 1)


def relocations(image: Image) -> list[Relocation]:
    return list(map(Relocation._make, _relocation_rows(image)))


def relocated_words(image: Image, symbols: list[Symbol]) -> dict[int, int]:
    """Each address that the loader relocates, with the link-time address that it will point to."""
    return {
        address: addend + (symbols[index].value if index < len(symbols) else 0)
        for address, _, index, addend in _relocation_rows(image)
    }


def _table(image: Image, address_tag: int, size_tag: int) -> memoryview:
    return image.view(image.tags.get(address_tag, 0))[: image.tags.get(size_tag, 0)]


def _section_data(image: Image, kind: int) -> memoryview:
    for section in image.sections:
        if section.type == kind:
            return memoryview(image.data)[section.offset : section.offset + section.size]
    return memoryview(b"")


def _records(data: memoryview, record: struct.Struct) -> Iterator[tuple[int, ...]]:
    return record.iter_unpack(data[: len(data) - len(data) % record.size])


def _symbols(data: memoryview) -> list[Symbol]:
    return list(map(Symbol._make, _records(data, _SYMBOL)))
