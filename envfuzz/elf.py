"""The little that commands need from an ELF file's headers, quickly enough for every start."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

_HEADER = struct.Struct("<4sBB10xHH12xQ14xHH")
_SEGMENT = struct.Struct("<IIQQ8xQ16x")
_MACHINES = {3: "x86", 8: "MIPS", 20: "PowerPC", 21: "PowerPC", 22: "S/390", 40: "ARM"}
_MACHINES |= {62: "x32", 183: "ARM", 243: "RISC-V", 258: "LoongArch"}
_X86_64, _LOAD, _INTERP, _EXECUTABLE = 62, 1, 3, 1


class NotAProgramError(Exception):
    """`str()` says what the file is instead."""


@dataclass(frozen=True)
class Elf:
    loader: Path | None
    code_offset: int
    """Of its first executable segment."""
    code_address: int
    code_size: int
    """Of all executable segments."""


def read_elf(path: Path) -> Elf:
    with path.open("rb") as file:
        start = file.read(_HEADER.size)
        if not start.startswith(b"\x7fELF"):
            raise NotAProgramError("it is neither an ELF program nor a script that starts with #!")
        if len(start) < _HEADER.size:
            raise NotAProgramError("the ELF file is cut short")
        _, width, order, kind, machine, table, _, count = _HEADER.unpack(start)
        if (width, order, machine) != (2, 1, _X86_64):
            machine = int.from_bytes(start[18:20], "big" if order == 2 else "little")
            raise NotAProgramError(
                f"it is a {width * 32}-bit {_MACHINES.get(machine, 'foreign')} program, "
                "and env-fuzz runs x86-64 programs only"
            )
        if kind not in (2, 3):
            raise NotAProgramError("it is an object file or a core dump, not a program")
        size = os.fstat(file.fileno()).st_size
        if table + count * _SEGMENT.size > size:
            raise NotAProgramError("the ELF file is cut short")
        file.seek(table)
        segments = list(_SEGMENT.iter_unpack(file.read(count * _SEGMENT.size)))
        loader, code = None, []
        for kind, flags, offset, address, length in segments:
            if kind in (_LOAD, _INTERP) and length and offset + length > size:
                raise NotAProgramError("the ELF file is cut short")
            if kind == _INTERP:
                file.seek(offset)
                loader = Path(os.fsdecode(file.read(length).split(b"\0")[0]))
            elif kind == _LOAD and flags & _EXECUTABLE:
                code.append((offset, address, length))
    offset, address, _ = code[0] if code else (0, 0, 0)
    return Elf(loader, offset, address, sum(length for _, _, length in code))
