"""The constants and structures of the runtime's layout.h, read from that header."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from envfuzz.errors import EnvfuzzError

NATIVE = Path(__file__).with_name("_native")

_CODES = {
    "uint8_t": "B",
    "uint16_t": "H",
    "uint32_t": "I",
    "int32_t": "i",
    "uint64_t": "Q",
    "int64_t": "q",
}


class Struct:
    """A C structure. Pointers are addresses; arrays and inner structures are bytes."""

    def __init__(self, fields: Iterable[tuple[str, str, int]]) -> None:
        form = "<"
        self.alignment = 1
        self.offsets: dict[str, int] = {}
        self._defaults: dict[str, int | bytes] = {}
        for name, code, alignment in fields:
            form += "x" * (-struct.calcsize(form) % alignment)
            self.offsets[name] = struct.calcsize(form)
            self._defaults[name] = b"" if code.endswith("s") else 0
            self.alignment = max(self.alignment, alignment)
            form += code
        self.codec = struct.Struct(form + "x" * (-struct.calcsize(form) % self.alignment))
        self.size = self.codec.size

    def pack(self, **values: int | bytes) -> bytes:
        """Fields that are left out are zero."""
        return self.codec.pack(*(self._defaults | values).values())

    def unpack(self, data: Any, offset: int = 0) -> dict[str, Any]:
        return dict(zip(self._defaults, self.codec.unpack_from(data, offset), strict=True))


def _field(declaration: str) -> tuple[str, str, int]:
    declared, _, length = declaration.strip(" \n]").partition("[")
    *words, name = declared.replace("*", " * ").split()
    if "*" in words:
        return name, "Q", 8
    if words[0] == "struct":
        size, alignment = structs[words[1]].size, structs[words[1]].alignment
    else:
        size = alignment = struct.calcsize(_CODES[words[0]])
        if not length:
            return name, _CODES[words[0]], alignment
    count = _constants.get(length) or int(length or 1)
    return name, f"{size * count}s", alignment


def _read_header() -> str:
    try:
        return re.sub(r"/\*.*?\*/", "", (NATIVE / "layout.h").read_text(), flags=re.DOTALL)
    except FileNotFoundError:
        raise EnvfuzzError("the runtime is not built: run make, or install with pip") from None


_header = _read_header()
_constants = {
    name: int(value, 0) for name, value in re.findall(r"\b([A-Z_]+) (?:= )?(\d\w*)", _header)
}
structs: dict[str, Struct] = {}
for _name, _body in re.findall(r"struct (\w+) \{(.*?)\};", _header, flags=re.DOTALL):
    structs[_name] = Struct(map(_field, _body.split(";")[:-1]))

globals().update(_constants)


def __getattr__(name: str) -> int:
    """Tells type checkers of the constants. At run time only a misspelt one gets here."""
    raise AttributeError(f"layout.h has no {name}")
