"""What a module's own code says about its input: where it compares, and the words that it knows."""

import array
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from envfuzz.binaries import Binary
from envfuzz.cache import cached
from rewriter.errors import RewriteError

_WORD = re.compile(rb"(?<![^\0])[!-$&-~][ -$&-~]{1,23}(?=\0)")
_FORMAT = b"clues 1"


class Clues(NamedTuple):
    comparisons: bytes
    """Sorted link-time addresses, 32 bits each."""
    words: list[bytes]


def clues_of(binary: Binary) -> Clues:
    name = hashlib.sha256(_FORMAT + binary.sha256.encode()).hexdigest()[:40]

    def search() -> bytes:
        found = _search(binary.location)
        return b"\n".join(found.words) + b"\0" + found.comparisons

    words, _, comparisons = cached(f"{name}.clues", search).partition(b"\0")
    return Clues(comparisons, words.splitlines())


def _search(path: Path) -> Clues:
    from elftools.elf.elffile import ELFFile

    import rewriter

    try:
        addresses = rewriter.find_comparisons(rewriter.Rewrite(path))
    except RewriteError:
        # It is instrumented already, or adding its counters has failed and said why.
        return Clues(b"", [])
    with path.open("rb") as file:
        constants = ELFFile(file).get_section_by_name(".rodata")
        words = _WORD.findall(constants.data()) if constants else []
    low = array.array("I", (address for address in addresses if address < 2**32))
    return Clues(low.tobytes(), [word for word in dict.fromkeys(words) if word.count(b" ") < 2])
