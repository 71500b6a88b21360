"""Functions by address, from a symbol table, and C++ and Rust names made readable."""

import bisect
import contextlib
import re
from typing import NamedTuple

import pycxxfilt

from rewriter.elf.golang import go_functions
from rewriter.elf.image import Image, string_at
from rewriter.elf.linking import (
    STT_FUNC,
    STT_GNU_IFUNC,
    dynamic_symbols,
    static_strings,
    static_symbols,
)
from rewriter.errors import RewriteError

_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ","}


class Symbol(NamedTuple):
    name: str
    extent: range


class Symbols:
    """From .dynsym, or from .symtab or else Go's own table. A damaged table is an empty one."""

    def __init__(self, image: Image, is_dynamic: bool) -> None:
        self._names, rows = b"", []
        with contextlib.suppress(RewriteError):
            self._names = image.dynamic_strings if is_dynamic else static_strings(image)
            rows = dynamic_symbols(image) if is_dynamic else static_symbols(image)
        self._functions: list[tuple[int, int, int]] = sorted(
            (row.value, row.size, row.name)
            for row in rows
            if row.section and row.type in (STT_FUNC, STT_GNU_IFUNC)
        )
        if not self._functions and not is_dynamic:
            with contextlib.suppress(RewriteError):
                self._names, self._functions = go_functions(image)

    def __bool__(self) -> bool:
        return bool(self._functions)

    def _name(self, offset: int) -> str:
        return string_at(self._names, offset).split("@")[0]

    def addresses_of(self, *names: str) -> list[int]:
        return [start for start, _, offset in self._functions if self._name(offset) in names]

    def extent_of(self, name: str) -> range | None:
        rows = (row for row in self._functions if self._name(row[2]) == name)
        return next((range(start, start + size) for start, size, _ in rows), None)

    def starts(self) -> list[int]:
        return list(dict.fromkeys(start for start, _, _ in self._functions))

    def at(self, address: int) -> Symbol | None:
        """Of several names for one function, the plainest."""
        end = bisect.bisect(self._functions, (address + 1,))
        start, size, _ = self._functions[end - 1] if end else (0, 0, 0)
        if address >= start + size:
            return None
        same = self._functions[bisect.bisect(self._functions, (start,)) : end]
        names = (self._name(offset) for _, _, offset in same)
        name = min(names, key=lambda name: (name.startswith("_"), len(name), name))
        return Symbol(name, range(start, start + size))


def readable(name: str) -> str:
    with contextlib.suppress(ValueError):
        name = (name.startswith(("_Z", "_R")) and pycxxfilt.demangle(name)) or name
    name = re.sub(r" \(\.llvm\.\d+\)$", "", name)
    if not _RUST_HASH.search(name):
        return name
    name = re.sub(r"(?<!\w)_\$", "$", _RUST_HASH.sub("", name)).replace("..", "::")
    name = re.sub(r"\$u([0-9a-f]{2})\$", lambda code: chr(int(code[1], 16)), name)
    return re.sub(r"\$([A-Z]{1,2})\$", lambda code: _RUST_ESCAPES.get(code[1], code[0]), name)
