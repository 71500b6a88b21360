"""Finding, in a run of the original code, the access at which a check has ended another run."""

import re
from typing import NamedTuple

from envfuzz.debug.gdb.history import History, Points, Search
from envfuzz.debug.gdb.reverse import CannotGoBackError, Reverser
from envfuzz.debug.inspection import Inspection
from envfuzz.debug.places import Modules
from envfuzz.debug.unwinding import Unwinder
from envfuzz.engine import layout

_REPORT = re.compile(rb"envfuzz-heap: [\w-]+: \w+ of (\d+) bytes? at (0x[0-9a-f]+)")
_LONGEST_INSTRUCTION = 15
_READS_AND_WRITES = 4


class StrayAccess(NamedTuple):
    pc: int
    """In its instruction."""
    address: int
    content: bytes
    """The poison there tells it from an earlier access to a block that was live."""


def find_stray_access(inspection: Inspection, modules: Modules) -> StrayAccess | None:
    """None unless the run has ended with the checker's report."""
    if not (reports := _REPORT.findall(inspection.stop.output)):
        return None
    size, address = int(reports[-1][0]), int(reports[-1][1], 16)
    frames = Unwinder(inspection, modules).unwind(inspection.stop.registers).frames
    own = next(each for each in frames if not (each.place and each.place.module.is_heap_checker))
    return StrayAccess(own.pc - 1, address, inspection.read(address, size))


def go_to_stray_access(history: History, access: StrayAccess) -> None:
    """From the start of a run to just before that instruction."""
    inspection, size = history.inspection, len(access.content)
    wanted: Search = Points(set(), {(access.address, size, _READS_AND_WRITES): "awatch"}).fields()
    while True:
        before = inspection.read(access.address, size)
        found = history.run_marking(**wanted | {"hit_limit": 1, "is_repeat": True})
        if found["end"] != layout.SEARCH_AT_HIT:
            raise CannotGoBackError("without its checks, the run does not make the same access")
        distance = inspection.stop.registers["rip"] - access.pc
        if before == access.content and 0 < distance <= _LONGEST_INSTRUCTION:
            Reverser(history, lambda _: None).go_back(Points(), inspection.stop.threads[0].id)
            return
