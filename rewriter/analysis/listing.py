"""What is known about each byte of a file's executable segments."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np

from rewriter._arrays import Array, unaligned, view
from rewriter.elf.image import PF_W, SHF_ALLOC, SHF_EXECINSTR, SHT_NOBITS, Image, Segment
from rewriter.x86.decode import BRANCH, Decoder

# The ways, besides falling through, in which control can land on an instruction.
BRANCHED = 1  # by a direct branch in known code
INDIRECT = 2  # by a call, a pointer, a jump table, an exception, or from unknown code
RETURNED = 4  # by a return
COMPUTED = 8  # perhaps by a jump whose targets are not understood

# Linker stubs hold no logic of the program, and debuggers recognise them by their bytes.
_STUB_SECTIONS = (".plt", ".iplt")


class Listing(Decoder):
    """Offsets count from `address`, the start of the first executable segment."""

    def __init__(self, image: Image) -> None:
        self.segments = _patchable_segments(image)
        start = self.segments[0].address
        data = bytearray(self.segments[-1].address + self.segments[-1].file_size - start)
        for segment in self.segments:
            at = segment.address - start
            data[at : at + segment.file_size] = image.view(segment.address)
        super().__init__(bytes(data), start)
        self.ranges = [(low - start, high - start) for low, high in _ranges(image, self.segments)]
        self.between_sections = [
            (low - start, high - start) for low, high in _gaps(image, self.segments)
        ]
        self.functions: list[tuple[int, int]] = []  # declared bounds, sorted and disjoint
        # Go's runtime looks up the interrupted address, to preempt and to turn faults into panics.
        self.inspects_pc = any(note.owner == b"Go" for note in image.notes()) or any(
            name in (".gopclntab", ".go.buildinfo") for name in image.section_names
        )

        self.code = self.new_map()  # 1 at the start of each instruction shown to be code
        self.covered = self.new_map()  # 1 at each of its bytes
        self.movable = self.new_map()  # ... if it does the same at any address
        self.fixed = self.new_map()  # ... if its bytes have a second use, and must not change
        self.padding = self.new_map()  # 1 at each byte that nothing runs or reads
        self.landing = self.new_map()
        self.jumps_in = self.new_map()  # how many direct branches land here, up to 2

    def previous(self, at: int) -> int | None:
        """The instruction that falls through to `at`."""
        before = self.code.rfind(1, max(at - 15, 0), at)
        if before >= 0 and before + self.length[before] == at and self.flow[before] <= BRANCH:
            return before
        return None

    def function_at(self, at: int) -> tuple[int, int] | None:
        return _span_at(self.functions, at)

    def range_at(self, at: int) -> tuple[int, int] | None:
        return _span_at(self.ranges, at)

    def are_in_ranges(self, at: Array) -> Array:
        starts, ends = np.array(self.ranges).T
        return (at >= starts[0]) & (at < ends[np.searchsorted(starts, at, "right") - 1])

    def code_starts(self) -> Array:
        return np.flatnonzero(view(self.code).view(bool))

    def code_branches(self) -> Array:
        """The instructions with a direct target that were shown to be code."""
        at = np.array(self.branches, np.int64)
        return at[view(self.code)[at] == 1]

    def targets(self, at: Array) -> Array:
        """`target` of each."""
        sizes = view(self.length)[at]
        ends = at + sizes
        near, far = unaligned(self.data, "i1")[ends - 1], unaligned(self.data, "<i4")[ends - 4]
        return ends + np.where(sizes < 5, near, far)

    def referents(self, at: Array) -> Array:
        """`referent` of each."""
        distances = unaligned(self.data, "<i4")[at + view(self.displacement)[at]]
        return at + view(self.length)[at] + distances

    def is_code(self, at: int) -> bool:
        return 0 <= at < self.size and self.code[at] == 1


def _span_at(spans: list[tuple[int, int]], at: int) -> tuple[int, int] | None:
    index = bisect_right(spans, (at + 1, 0)) - 1
    return spans[index] if index >= 0 and at < spans[index][1] else None


def _patchable_segments(image: Image) -> list[Segment]:
    executable = [load for load in image.code if load.file_size]
    segments = [load for load in executable if not load.flags & PF_W]
    if not segments:
        cause = "its code is writable, so it may change itself" if executable else "it has no code"
        raise image.unsupported(cause)
    return segments


def _ranges(image: Image, segments: list[Segment]) -> list[tuple[int, int]]:
    whole = [(segment.address, segment.address + segment.file_size) for segment in segments]
    sections = sorted(
        (section.address, section.address + section.size)
        for section, name in zip(image.sections, image.section_names, strict=True)
        if section.flags & SHF_EXECINSTR
        and section.type != SHT_NOBITS
        and not name.startswith(_STUB_SECTIONS)
    )
    inside = [
        (low, high)
        for low, high in sections
        if any(start <= low < high <= end for start, end in whole)
    ]
    return inside or whole


def _gaps(image: Image, segments: list[Segment]) -> list[tuple[int, int]]:
    loaded = [section for section in image.sections if section.flags & SHF_ALLOC and section.size]
    loaded.sort(key=lambda section: section.address)
    return [
        (first.address + first.size, second.address)
        for first, second in pairwise(loaded)
        for segment in segments
        if first.flags & second.flags & SHF_EXECINSTR
        and segment.address <= first.address + first.size < second.address
        and second.address < segment.address + segment.file_size
    ]
