"""The addresses that a file's symbols, relocations and data hold."""

import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import lief

from rewriter.elf.image import (
    DT_FINI,
    DT_INIT,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHT_NOBITS,
    SHT_NOTE,
    Image,
)

_FUNCTIONS = (lief.ELF.Symbol.TYPE.FUNC, lief.ELF.Symbol.TYPE.GNU_IFUNC)
_ARRAYS = ((25, 27), (26, 28), (32, 33))  # DT_{INIT,FINI,PREINIT}_ARRAY, each with its size


@dataclass
class Pointers:
    """Link-time addresses, by how much is known about what they point to."""

    functions: dict[int, int] = field(default_factory=dict)  # start -> size, or 0 if unknown
    objects: dict[int, int] = field(default_factory=dict)  # data symbols: start -> size
    entries: set[int] = field(default_factory=set)  # functions that other files or the loader call
    labels: set[int] = field(default_factory=set)  # code or data
    watched: set[int] = field(default_factory=set)  # where debuggers break of their own accord
    guesses: set[int] = field(default_factory=set)  # words that may be mere numbers


def read_pointers(image: Image, low: int, high: int) -> Pointers:
    """Collect what points into [low, high)."""
    # lief warns of each symbol type that it has no name for.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return _collect(image, low, high)


def _collect(image: Image, low: int, high: int) -> Pointers:
    binary = parse(image)
    found = Pointers()
    for symbol in binary.symbols:
        address = symbol.value
        if not symbol.shndx or not low <= address < high:
            continue
        if symbol.type in _FUNCTIONS:
            found.functions[address] = max(symbol.size, found.functions.get(address, 0))
        elif symbol.type == lief.ELF.Symbol.TYPE.OBJECT:
            found.objects[address] = symbol.size
        elif symbol.type == lief.ELF.Symbol.TYPE.NOTYPE:
            found.labels.add(address)

    found.entries.update(found.functions.keys() & {entry.value for entry in binary.dynamic_symbols})
    found.watched = {at for at in _watched(image, binary) if low <= at < high}
    relocated = _relocated_words(image, binary)
    found.labels.update(value for value in relocated.values() if low <= value < high)
    for address in _entry_points(image, relocated):
        if low <= address < high:
            found.functions.setdefault(address, 0)
            found.entries.add(address)
    if not image.is_position_independent:
        for words in _data_words(image):
            found.guesses.update(word for word in words if low <= word < high)
    return found


def parse(image: Image) -> lief.ELF.Binary:
    config = lief.ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_symbol_versions = False
    with lief.logging.level_scope(lief.logging.LEVEL.OFF):
        binary = lief.ELF.parse(io.BytesIO(image.data), config)
    if binary is None:
        raise image.corrupt("its symbols and relocations cannot be read")
    return binary


def _watched(image: Image, binary: lief.ELF.Binary) -> Iterator[int]:
    """The loader's notice of each new library, and static probes such as those for C++ throws."""
    if symbol := binary.get_dynamic_symbol("_dl_debug_state"):
        yield symbol.value
    section = image.section(".note.stapsdt")
    if section and section.type == SHT_NOTE:
        for note in image.notes_at(section.offset, section.size, section.align):
            yield int.from_bytes(note.data[:8], "little")


def _word(image: Image, address: int) -> int:
    return int.from_bytes(image.view(address)[:8], "little")


def _relocated_words(image: Image, binary: lief.ELF.Binary) -> dict[int, int]:
    words = {}
    for relocation in binary.relocations:
        if relocation.purpose == lief.ELF.Relocation.PURPOSE.OBJECT:
            continue
        if relocation.encoding == lief.ELF.Relocation.ENCODING.RELA:
            symbol = relocation.symbol
            words[relocation.address] = relocation.addend + (symbol.value if symbol else 0)
        else:
            words[relocation.address] = _word(image, relocation.address)
    return words


def _entry_points(image: Image, relocated: dict[int, int]) -> list[int]:
    entries = [image.header.entry, image.tags.get(DT_INIT, 0), image.tags.get(DT_FINI, 0)]
    for start_tag, size_tag in _ARRAYS:
        start = image.tags.get(start_tag, 0)
        size = min(image.tags.get(size_tag, 0), len(image.view(start)))
        entries += [relocated.get(at) or _word(image, at) for at in range(start, start + size, 8)]
    return [entry for entry in entries if entry]


def _data_words(image: Image) -> list[memoryview]:
    """A program at a fixed address has no relocations to say which words are pointers."""
    if image.sections:
        spans = [
            (section.offset, section.size)
            for section in image.sections
            if section.flags & (SHF_ALLOC | SHF_EXECINSTR) == SHF_ALLOC
            and section.type != SHT_NOBITS
        ]
    else:
        spans = [(load.offset, load.file_size) for load in image.loads]
    data = memoryview(image.data)
    return [data[(at + 7) & ~7 : (at + size) & ~7].cast("Q") for at, size in spans if size >= 8]
