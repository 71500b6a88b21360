"""Functions, files and lines from DWARF. Only the units that are asked about are read."""

import bisect
import contextlib
import itertools
import os
import posixpath
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.elf.elffile import ELFFile

from rewriter.elf.debugfiles import debug_file, shared_debug_file
from rewriter.elf.image import Image
from rewriter.elf.symbols import Symbols, readable
from rewriter.errors import RewriteError

# What pyelftools raises at a file that a loader runs, but whose other parts are damaged.
_DAMAGE = (
    *(RewriteError, ELFError, DWARFError, NotImplementedError, zlib.error, ValueError),
    *(LookupError, OverflowError, AssertionError, AttributeError, TypeError),
)
_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_SCOPES = ("DW_TAG_namespace", "DW_TAG_module")
_TYPES = ("DW_TAG_class_type", "DW_TAG_structure_type", "DW_TAG_union_type")
_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")
_LONGEST_ORIGIN_CHAIN = 8


class Source(NamedTuple):
    function: str | None
    file: str | None = None
    line: int | None = None


_Row = tuple[int, int, int, int, int]
"""Start, end, file, line and column."""


def _value(die: DIE, name: str) -> Any:
    return die.attributes[name].value if name in die.attributes else None


class _Unit:
    def __init__(self, dwarf: DWARFInfo, unit: CompileUnit) -> None:
        self._dwarf, self._unit, self.top = dwarf, unit, unit.get_top_DIE()

    def extents(self, die: DIE) -> Iterator[range]:
        low, high = _value(die, "DW_AT_low_pc"), die.attributes.get("DW_AT_high_pc")
        lists = self._dwarf.range_lists() if "DW_AT_ranges" in die.attributes else None
        if lists:
            base = _value(self.top, "DW_AT_low_pc") or 0
            entries: list[Any] = lists.get_range_list_at_offset(
                _value(die, "DW_AT_ranges"), self._unit
            )
            for entry in entries:
                if hasattr(entry, "base_address"):
                    base = entry.base_address
                else:
                    start = 0 if entry.is_absolute else base
                    yield range(start + entry.begin_offset, start + entry.end_offset)
        elif low and high:
            yield range(low, _value(die, "DW_AT_high_pc") + low * ("addr" not in str(high.form)))

    def _holds(self, die: DIE, address: int) -> bool:
        # What the linker has discarded starts at 0 or 1.
        return any(address in extent and extent.start > 1 for extent in self.extents(die))

    def functions(self, parent: DIE, address: int, searches_all: bool = False) -> list[DIE]:
        """Those around an address, outermost first. GCC puts lambdas inside their functions."""
        for die in parent.iter_children():
            if self._holds(die, address):
                return [die] * (die.tag in _FUNCTIONS) + self.functions(die, address)
            if die.tag in _SCOPES or (searches_all and die.has_children):
                inner = self.functions(die, address, searches_all)
                if inner:
                    return inner
        return []

    @cached_property
    def _program(self) -> Any:
        return self._dwarf.line_program_for_CU(self._unit)

    def file(self, number: int | None) -> str | None:
        if number is None or not self._program:
            return None
        folders, is_new = list(self._program["include_directory"]), self._program["version"] >= 5
        entry = self._program["file_entry"][number - (not is_new)]
        home = _value(self.top, "DW_AT_comp_dir") or b""
        folder = (folders if is_new else [b"", *folders])[entry.dir_index]
        path = posixpath.join(b"" if folder == home else home, folder, entry.name)
        return posixpath.normpath(os.fsdecode(path))

    @cached_property
    def _lines(self) -> list[_Row]:
        rows, previous, is_discarded = [], None, False
        for entry in self._program.get_entries() if self._program else []:
            if state := entry.state:
                is_discarded = is_discarded if previous else state.address <= 1
                if previous and previous.address < state.address and not is_discarded:
                    rows.append(
                        (
                            previous.address,
                            state.address,
                            previous.file,
                            previous.line,
                            previous.column,
                        )
                    )
                previous = None if state.end_sequence else state
        return sorted(rows)

    def all_lines(self) -> Iterator[tuple[int, int, str, int]]:
        """As gcov has them: a function's first row belongs to the line with its name, and the
        closing brace of one that returns a value is no line of code."""
        files = {number: self.file(number) for number in {row[2] for row in self._lines}}
        moved: dict[int, int] = {}
        for die in self._definitions(self.top):
            for extent in itertools.islice(self.extents(die), 1):
                first, end = (
                    bisect.bisect(self._lines, (at,)) for at in (extent.start, extent.stop)
                )
                moved |= _as_in_gcov(die, self._lines[first:end])
        for start, end, number, line, _ in self._lines:
            if (line := moved.get(start, line)) and (file := files[number]):
                yield start, end, file, line

    def _definitions(self, parent: DIE) -> Iterator[DIE]:
        for die in parent.iter_children():
            if die.tag in _SCOPES:
                yield from self._definitions(die)
            elif die.tag == "DW_TAG_subprogram":
                yield die

    def line(self, address: int) -> tuple[str | None, int | None]:
        after = bisect.bisect(self._lines, (address + 1,))
        _, end, file, line, _ = self._lines[after - 1] if after else (0, 0, 0, 0, 0)
        return (self.file(file), line or None) if address < end else (None, None)


def _as_in_gcov(function: DIE, rows: list[_Row]) -> dict[int, int]:
    """By their start, the rows that get another line, or 0 for none."""
    if not rows:
        return {}
    first, last = rows[0], rows[-1]
    moved = {}
    if 0 < first[3] - (named := _value(function, "DW_AT_decl_line") or 0) < first[3]:
        moved = {row[0]: named for row in rows if row[2:] == first[2:]}
    from_last_line = [row for row in rows if row[2] == last[2] and row[3] >= last[3]]
    is_brace = last[3] > first[3] and all(row[2:] == last[2:] for row in from_last_line)
    if is_brace and "DW_AT_type" in function.attributes:
        moved |= {row[0]: 0 for row in from_last_line}
    return moved


def _text(die: DIE, name: str) -> str | None:
    value = _value(die, name)
    return os.fsdecode(value) if isinstance(value, bytes) else None


def _name(die: DIE) -> str | None:
    plain = None
    for _ in range(_LONGEST_ORIGIN_CHAIN):
        linked = _text(die, "DW_AT_linkage_name") or _text(die, "DW_AT_MIPS_linkage_name")
        if linked and linked.startswith("_Z"):
            return linked
        plain = plain or _text(die, "DW_AT_name")
        origin = next((each for each in _ORIGINS if each in die.attributes), None)
        if not origin:
            break
        try:
            die = die.get_DIE_from_attribute(origin)
        except _DAMAGE:
            return plain
    parent = die.get_parent()
    while plain and parent and parent.tag in _SCOPES + _TYPES:
        scope = _text(parent, "DW_AT_name")
        plain, parent = f"{scope}::{plain}" if scope else plain, parent.get_parent()
    return plain


def _dwarf_of(image: Image) -> DWARFInfo | None:
    """The image is a mapped one, whose data can be read like a file."""
    elf = ELFFile(cast(IO[bytes], image.data))
    if not elf.has_dwarf_info(strict=True):
        return None
    return elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)


class Sources:
    """Damaged debug information gives less, never an error."""

    def __init__(
        self, binary: Image, roots: Sequence[Path], symbols: Symbols, exports: Symbols
    ) -> None:
        """`roots` are the folders that hold separate debug files."""
        self._symbols, self._exports, self._dwarf = symbols, exports, None
        self._units: dict[int, _Unit] = {}
        self._known: dict[int, list[Source]] = {}
        with contextlib.suppress(*_DAMAGE):
            if (image := debug_file(binary, roots)) is not binary:
                self._symbols = Symbols(image, is_dynamic=False)
            self._dwarf = _dwarf_of(image)
            if self._dwarf and (shared := shared_debug_file(image, roots)):
                self._dwarf.supplementary_dwarfinfo = _dwarf_of(shared)

    def at(self, address: int) -> list[Source]:
        """Inlined functions come first, and the real one last."""
        if address not in self._known:
            symbol = self._symbols.at(address) or self._exports.at(address)
            found = [Source(None)]
            with contextlib.suppress(*_DAMAGE):
                found = self._from_dwarf(address) or found
            if symbol and (not found[-1].function or symbol.name.startswith("_Z")):
                found[-1] = found[-1]._replace(function=symbol.name.partition(".cold")[0])
            self._known[address] = [
                each._replace(function=each.function and readable(each.function)) for each in found
            ]
        return self._known[address]

    @property
    def has_lines(self) -> bool:
        return self._dwarf is not None

    @property
    def has_names(self) -> bool:
        return bool(self._symbols)

    def all_lines(self) -> Iterator[tuple[int, int, str, int]]:
        """The start and end of each stretch of code, with its file and line."""
        with contextlib.suppress(*_DAMAGE):
            for unit in self._dwarf.iter_CUs() if self._dwarf else ():
                with contextlib.suppress(*_DAMAGE):
                    yield from self._unit(unit.cu_offset).all_lines()

    def all_functions(self) -> Iterator[tuple[str, range]]:
        symbols = self._symbols or self._exports
        for symbol in filter(None, map(symbols.at, symbols.starts())):
            if ".cold" not in symbol.name:
                yield readable(symbol.name), symbol.extent

    def line_at(self, address: int) -> tuple[str | None, int | None]:
        """Quicker than `at`, since it needs no functions."""
        with contextlib.suppress(*_DAMAGE):
            if (offset := self._offset_of(address)) is not None:
                return self._unit(offset).line(address)
        return None, None

    def _unit(self, offset: int) -> _Unit:
        assert self._dwarf
        if offset not in self._units:
            self._units[offset] = _Unit(self._dwarf, self._dwarf.get_CU_at(offset))
        return self._units[offset]

    @cached_property
    def _listed(self) -> list[tuple[range, int]]:
        table = self._dwarf.get_aranges() if self._dwarf else None
        entries = [each for each in table.entries if each.begin_addr > 1] if table else []
        return [(range(e.begin_addr, e.begin_addr + e.length), e.info_offset) for e in entries]

    @cached_property
    def _unlisted(self) -> list[tuple[range, int]]:
        """Clang leaves its units out of .debug_aranges."""
        listed = {offset for _, offset in self._listed}
        offsets = [unit.cu_offset for unit in self._dwarf.iter_CUs()] if self._dwarf else []
        units = {offset: self._unit(offset) for offset in offsets if offset not in listed}
        pairs = ((e, offset) for offset, unit in units.items() for e in unit.extents(unit.top))
        return [(extent, offset) for extent, offset in pairs if extent.start > 1]

    @cached_property
    def _listed_in_order(self) -> list[tuple[int, int, int]]:
        return sorted((extent.start, extent.stop, offset) for extent, offset in self._listed)

    def _offset_of(self, address: int) -> int | None:
        after = bisect.bisect(self._listed_in_order, (address + 1,))
        if after and address < self._listed_in_order[after - 1][1]:
            return self._listed_in_order[after - 1][2]
        every = itertools.chain(self._listed, self._unlisted)
        return next((offset for extent, offset in every if address in extent), None)

    def _from_dwarf(self, address: int) -> list[Source]:
        if (offset := self._offset_of(address)) is None:
            return []
        unit = self._unit(offset)
        found, (file, line) = [], unit.line(address)
        functions = unit.functions(unit.top, address) or unit.functions(unit.top, address, True)
        for die in reversed(functions):
            found.append(Source(_name(die), file, line))
            file, line = unit.file(_value(die, "DW_AT_call_file")), _value(die, "DW_AT_call_line")
        return found or [Source(None, file, line)]
