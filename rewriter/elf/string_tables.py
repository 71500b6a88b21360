"""The arrays of short strings in a file's data, such as a server's commands."""

import re

import numpy as np

from rewriter.elf import linking
from rewriter.elf.image import Image

_WORD = re.compile(rb"([A-Za-z_][\w-]{1,31})(?:\0|: ?\0|[= ]\0)")
_LARGEST_STRIDE = 1024
_FEWEST_WORDS = 4
# So many rows in a row may lack a word, as those with punctuation do.
_GAP = 2


def string_tables(image: Image) -> list[list[bytes]]:
    """Pointers to words at even distances; and what else lies side by side in read-only data."""
    words = {
        at: found[1]
        for at, target in _pointers(image).items()
        if (found := _WORD.match(image.view(target)[:36]))
    }
    tables = _by_stride(words)
    known = {word for table in tables for word in table}
    return tables + [
        table for table in _side_by_side(image) if len(set(table) - known) >= _FEWEST_WORDS
    ]


def _pointers(image: Image) -> dict[int, int]:
    strings = image.section(".rodata")
    low, high = (strings.address, strings.address + strings.size) if strings else (0, 0)
    found = linking.relocated_words(image, [])
    for load in image.loads if not image.is_position_independent else ():
        first = -load.address % 8
        data = image.view(load.address + first)[: max(load.file_size - first, 0)]
        values = np.frombuffer(data, "<u8", len(data) // 8)
        for index in np.flatnonzero((values >= low) & (values < high)).tolist():
            found[load.address + first + 8 * index] = int(values[index])
    return {at: target for at, target in found.items() if low <= target < high}


def _by_stride(words: dict[int, bytes]) -> list[list[bytes]]:
    """Each pointer belongs to the longest run that it is a part of."""
    at = np.array(sorted(words), np.int64)
    longest, names = np.zeros(len(at), np.int64), np.zeros(len(at), np.int64)
    for stride in range(8, _LARGEST_STRIDE + 1, 8) if words else ():
        order = np.lexsort((at, at % stride))
        steps = np.diff(at[order], prepend=-(2**40))
        goes_on = (steps % stride == 0) & (steps > 0) & (steps <= (_GAP + 1) * stride)
        runs = np.empty_like(order)
        runs[order] = np.cumsum(~goes_on)
        # Only unbroken steps count, or a fraction of the true stride would do as well.
        sizes = np.bincount(runs[order], steps == stride).astype(np.int64)[runs] + 1
        names = np.where(sizes > longest, runs * (_LARGEST_STRIDE + 1) + stride, names)
        longest = np.maximum(sizes, longest)
    tables: dict[int, dict[bytes, None]] = {}
    for address, name in zip(at.tolist(), names.tolist(), strict=True):
        tables.setdefault(name, {})[words[address]] = None
    return [list(table) for table in tables.values() if len(table) >= _FEWEST_WORDS]


def _side_by_side(image: Image) -> list[list[bytes]]:
    """Arrays of characters, and the literals of a chain of string comparisons."""
    tables: list[dict[bytes, None]] = [{}]
    for string in filter(None, image.contents(image.section(".rodata")).split(b"\0")):
        if found := _WORD.fullmatch(string + b"\0"):
            tables[-1][found[1]] = None
        elif len(string) > 8 and tables[-1]:
            tables.append({})
    return [list(table) for table in tables]
