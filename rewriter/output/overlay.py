"""Writing an overlay file: the pages that a runtime maps, then the table of its regions."""

import struct
from collections.abc import Sequence
from pathlib import Path

from rewriter._files import publish
from rewriter.analysis.listing import Listing
from rewriter.elf.image import PAGE, Image, align_up
from rewriter.elf.marker import Marker
from rewriter.output.regions import Region, RegionKind, encode_overlay
from rewriter.patch.memory import Memory
from rewriter.patch.trampolines import Trampolines

TRAP = struct.Struct("<qq")


class _Contents:
    def __init__(self) -> None:
        self.data = bytearray()
        self.regions: list[Region] = []

    def store(self, kind: RegionKind, address: int, data: bytes, source_offset: int = 0) -> None:
        if data:
            self.regions.append(Region(kind, address, len(data), len(self.data), source_offset))
            self.data += data + bytes(-len(data) % PAGE)

    def declare(self, kind: RegionKind, address: int, size: int) -> None:
        if address:
            self.regions.append(Region(kind, address, size, 0, 0))

    def write(self, image: Image, output: Path, tables: Sequence[bytes] = (b"",) * 4) -> None:
        data = encode_overlay(output, bytes(self.data), self.regions, tables)
        publish(image.path, output, [(0, data)], 0o644)


def patched_file(image: Image, listing: Listing, trampolines: Trampolines) -> bytearray:
    data = bytearray(image.data)
    for segment in listing.segments:
        at = segment.address - listing.address
        patched = trampolines.text[at : at + segment.file_size]
        data[segment.offset : segment.offset + segment.file_size] = patched
    return data


def trap_table(trampolines: Trampolines) -> bytes:
    return b"".join(TRAP.pack(*trap) for trap in trampolines.traps)


def write_overlay(
    image: Image,
    listing: Listing,
    memory: Memory,
    trampolines: Trampolines,
    tables: Sequence[bytes],
    output: Path,
) -> None:
    contents = _Contents()
    data = patched_file(image, listing, trampolines)
    for segment in listing.segments:
        skew = segment.offset % PAGE
        start, end = segment.offset - skew, align_up(segment.offset + segment.file_size)
        if data[start:end] != image.data[start:end]:
            pages = bytes(data[start:end]).ljust(end - start, b"\0")
            contents.store(RegionKind.TEXT, segment.address - skew, pages, start)
    contents.store(RegionKind.CODE, trampolines.address, bytes(trampolines.code))
    for area in memory.areas:
        if area is memory.counters:
            contents.declare(RegionKind.COUNTERS, area.address, len(area.data))
        else:
            contents.declare(RegionKind.DATA, area.address, align_up(len(area.data)))
    contents.declare(RegionKind.HOOK_SLOT, memory.hook_slot, 8)
    contents.store(RegionKind.TRAPS, 0, trap_table(trampolines))
    contents.write(image, output, tables)


def write_adoption(image: Image, marker: Marker, output: Path) -> None:
    """For a standalone output: nothing to map, only what a runtime takes over."""
    contents = _Contents()
    contents.declare(RegionKind.COUNTERS, marker.counters, marker.counter_count)
    contents.declare(RegionKind.HOOK_SLOT, marker.hook_slot, 8)
    traps = image.view(marker.traps)[: marker.trap_count * TRAP.size]
    contents.store(RegionKind.TRAPS, 0, bytes(traps))
    contents.write(image, output)
