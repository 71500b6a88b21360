"""The table of functions that a Go program keeps for its own tracebacks, even when stripped."""

import struct

from rewriter.elf.image import Image

# Of Go 1.18 and 1.19, and of later ones.
_MAGICS = (0xFFFFFFF0, 0xFFFFFFF1)
_HEADER = struct.Struct("<I4xQ8xQQ24xQ")


def go_functions(image: Image) -> tuple[bytes, list[tuple[int, int, int]]]:
    """A table of names, and for each function its address, its size and the offset of its name."""
    section = image.section(".gopclntab") or image.section(".data.rel.ro.gopclntab")
    table, text = image.contents(section), image.section(".text")
    try:
        magic, count, start, names, functions = _HEADER.unpack_from(table)
        if magic not in _MAGICS or not text:
            return b"", []
        rows = [struct.unpack_from("<3I", table, functions + 8 * i) for i in range(count)]
        return table[names:functions], [
            (
                (start or text.address) + entry,
                end - entry,
                struct.unpack_from("<I", table, functions + details + 4)[0],
            )
            for entry, details, end in rows
        ]
    except struct.error:
        return b"", []
