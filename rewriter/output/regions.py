"""The format of an overlay file: its pages, its comparisons, its regions, and a checksum."""

import enum
import hashlib
import itertools
import struct
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from rewriter._files import read_input
from rewriter.errors import FileAccessError

_REGION = struct.Struct("<5Q")
# The sizes of an overlay's four tables, and the number of regions. A SHA-256 of the entry's name
# and all its other bytes follows.
_COUNT = struct.Struct("<5Q")
_DIGEST_SIZE = 32


class RegionKind(enum.IntEnum):
    TEXT = 1
    """A patched copy of original pages, to map r-x over them."""
    CODE = 2
    """Trampolines, to map r-x."""
    DATA = 3
    """Zeroed writable memory."""
    COUNTERS = 4
    """Zeroed writable memory with pages to itself: `size` 8-bit hit counters."""
    HOOK_SLOT = 5
    """8 writable bytes that take the address of a syscall handler."""
    TRAPS = 6
    """Not mapped: sorted int64 pairs, the address of an int3 and the address to continue at."""


class SiteFlag(enum.IntEnum):
    """Of a preemption site."""

    WRITES = 1
    CALLS = 2
    ATOMIC = 4
    USES_FS = 8
    HAS_COPY = 16
    """It runs in a trampoline too. If not, `copy` repeats the one before, so that they ascend."""
    OVERWRITTEN = 32


@dataclass(frozen=True)
class Region:
    kind: RegionKind
    address: int
    """The link-time address."""
    size: int
    offset: int
    """Where its bytes are in the overlay file, if it has any."""
    source_offset: int
    """For TEXT, where the pages are in the original file."""


@dataclass(frozen=True)
class Overlay:
    path: Path
    regions: tuple[Region, ...]
    comparisons: bytes = b""
    """With counters: the addresses of `find_comparisons` and more like them, as 32-bit words."""
    copies: bytes = b""
    """Private: for each of those, where it runs."""
    marks: bytes = b""
    """Private: what each of its marks stands for, if its counters are marks."""
    preemption_sites: bytes = b""
    """Private: the result of `find_preemption_sites`, with where each runs."""


def _digest(path: Path, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(body)
    return digest.digest()


def encode_overlay(
    path: Path, pages: bytes, regions: Sequence[Region], tables: Sequence[bytes]
) -> bytes:
    table = b"".join(_REGION.pack(*astuple(region)) for region in regions)
    body = b"".join([pages, *tables, table, _COUNT.pack(*map(len, tables), len(regions))])
    return body + _digest(path, body)


def load_overlay(path: Path) -> Overlay | None:
    """An entry that is missing or damaged is a miss: its bytes are code that will be run."""
    try:
        content = memoryview(read_input(path))
    except FileAccessError:
        return None
    body = content[:-_DIGEST_SIZE]
    if _digest(path, body) != content[-_DIGEST_SIZE:]:
        return None
    end = len(body) - _COUNT.size
    *sizes, count = _COUNT.unpack_from(body, end)
    start = end - count * _REGION.size
    rows = _REGION.iter_unpack(body[start:end])
    regions = tuple(Region(RegionKind(kind), *rest) for kind, *rest in rows)
    ends = itertools.accumulate(sizes, initial=start - sum(sizes))
    return Overlay(path, regions, *(bytes(body[a:b]) for a, b in itertools.pairwise(ends)))
