"""The addresses that a file's symbols, relocations and data hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rewriter.elf import linking
from rewriter.elf.image import (
    DT_FINI,
    DT_INIT,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHT_NOBITS,
    SHT_NOTE,
    Image,
)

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
    found = Pointers()
    exported = linking.dynamic_symbols(image)
    for symbol in exported + linking.static_symbols(image):
        address = symbol.value
        if not symbol.section or not low <= address < high:
            continue
        if symbol.type in (linking.STT_FUNC, linking.STT_GNU_IFUNC):
            found.functions[address] = max(symbol.size, found.functions.get(address, 0))
        elif symbol.type == linking.STT_OBJECT:
            found.objects[address] = symbol.size
        elif symbol.type == linking.STT_NOTYPE:
            found.labels.add(address)
    found.entries.update(found.functions.keys() & {symbol.value for symbol in exported})
    found.watched = {at for at in _watched(image, exported) if low <= at < high}

    relocated = linking.relocated_words(image, exported)
    found.labels.update(value for value in relocated.values() if low <= value < high)
    for address in _entry_points(image, relocated):
        if low <= address < high:
            found.functions.setdefault(address, 0)
            found.entries.add(address)
    if not image.is_position_independent:
        for words in _data_words(image):
            found.guesses.update(word for word in words if low <= word < high)
    return found


def _watched(image: Image, exported: list[linking.Symbol]) -> Iterator[int]:
    """The loader's notice of each new library, and static probes such as those for C++ throws."""
    if symbol := linking.find_dynamic_symbol(image, exported, b"_dl_debug_state"):
        yield symbol.value
    section = image.section(".note.stapsdt")
    if section and section.type == SHT_NOTE:
        for note in image.notes_at(section.offset, section.size, section.align):
            yield int.from_bytes(note.data[:8], "little")


def _entry_points(image: Image, relocated: dict[int, int]) -> list[int]:
    entries = [image.header.entry, image.tags.get(DT_INIT, 0), image.tags.get(DT_FINI, 0)]
    for start_tag, size_tag in _ARRAYS:
        start = image.tags.get(start_tag, 0)
        size = min(image.tags.get(size_tag, 0), len(image.view(start)))
        slots = range(start, start + size, 8)
        entries += [relocated.get(at) or linking.word_at(image, at) for at in slots]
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
