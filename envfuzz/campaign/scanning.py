"""Scanning a module for the comparisons that cmplog watches, and for its auto dictionary."""

import array
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from envfuzz.caller import Caller
from envfuzz.engine.binaries import read_elf
from envfuzz.engine.cache import cached
from envfuzz.store.manifest import Binary
from rewriter.errors import RewriteError

_WORD = re.compile(rb"(?<![^\0])[!-$&-~][ -$&-~]{1,23}(?=\0)")
_FORMAT = b"scans 1"


class Scan(NamedTuple):
    comparisons: bytes
    """Sorted link-time addresses, 32 bits each."""
    words: list[bytes]


def scan_module(caller: Caller, binary: Binary) -> Scan:
    name = hashlib.sha256(_FORMAT + binary.sha256.encode()).hexdigest()[:40]

    def search() -> bytes:
        found = _search(binary.location)
        return b"\n".join(found.words) + b"\0" + found.comparisons

    words, _, comparisons = cached(caller, f"{name}.scans", search).partition(b"\0")
    return Scan(comparisons, words.splitlines())


def _search(path: Path) -> Scan:
    import rewriter

    try:
        addresses = rewriter.find_comparisons(rewriter.Rewrite(path))
    except RewriteError:
        # It is instrumented already, or adding its counters has failed and said why.
        return Scan(b"", [])
    image = read_elf(path)
    words = _WORD.findall(image.contents(image.section(".rodata")))
    low = array.array("I", (address for address in addresses if address < 2**32))
    return Scan(low.tobytes(), [word for word in dict.fromkeys(words) if word.count(b" ") < 2])
