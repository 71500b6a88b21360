"""Functions by address, from a symbol table, and C++ and Rust names made readable."""

import bisect
import ctypes
import functools
import os
import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

_SYMBOL = struct.Struct("<IBxHQQ")
_FUNCTION, _INDIRECT_FUNCTION = 2, 10
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ","}


class Symbol(NamedTuple):
    name: str
    extent: range


class Symbols:
    def __init__(self, elf: ELFFile | None, section_name: str) -> None:
        table = elf.get_section_by_name(section_name) if elf else None
        data = self._names = b""
        if elf and table is not None and table["sh_type"] != "SHT_NOBITS":
            data, self._names = table.data(), elf.get_section(table["sh_link"]).data()
        rows = _SYMBOL.iter_unpack(data[: len(data) - len(data) % _SYMBOL.size])
        self._functions: list[tuple[int, int, int]] = sorted(
            (start, size, name)
            for name, info, section, start, size in rows
            if section and info & 0xF in (_FUNCTION, _INDIRECT_FUNCTION)
        )

    def _name(self, offset: int) -> str:
        return os.fsdecode(self._names[offset : self._names.find(b"\0", offset)]).split("@")[0]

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


@functools.cache
def _demangler() -> Callable[..., int | None] | None:
    """The C++ library's own. A machine without one has few C++ programs."""
    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return None
    function.restype = ctypes.c_void_p
    return function


def readable(name: str) -> str:
    demangle = _demangler() if name.startswith("_Z") else None
    text = demangle and demangle(os.fsencode(name), None, None, ctypes.byref(ctypes.c_int()))
    if not text:
        return name
    name = os.fsdecode(ctypes.string_at(text))
    ctypes.CDLL(None).free(ctypes.c_void_p(text))
    if not _RUST_HASH.search(name):
        return name
    name = re.sub(r"(?<!\w)_\$", "$", _RUST_HASH.sub("", name)).replace("..", "::")
    name = re.sub(r"\$u([0-9a-f]{2})\$", lambda code: chr(int(code[1], 16)), name)
    return re.sub(r"\$([A-Z]{1,2})\$", lambda code: _RUST_ESCAPES.get(code[1], code[0]), name)
