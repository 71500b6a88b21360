"""Prints typed Python bindings for the headers of include/layout. Arguments: CC HEADER..."""

import shlex
import struct
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from pycparser import c_ast, c_parser

_CODES = {"uint8_t": "B", "uint16_t": "H", "uint32_t": "I", "int32_t": "i"}
_CODES |= {"uint64_t": "Q", "int64_t": "q"}
_START = '''"""Generated from runtime/include/layout. Arrays and inner structures are bytes."""
import struct
from typing import Any, Final, TypedDict
'''
_STRUCT = """
{name}Fields = TypedDict("{name}Fields", {{{types}}}, total=False)
class {name}:
    codec: Final = struct.Struct("{form}")
    size: Final = codec.size
    offsets: Final = {offsets}
    @staticmethod
    def pack(*, {parameters}) -> bytes:
        return {name}.codec.pack({names})
    @staticmethod
    def unpack(buffer: Any, at: int = 0) -> {name}Fields:
        {names}, = {name}.codec.unpack_from(buffer, at)
        return {{{values}}}"""


def _preprocess(compiler: str, headers: list[str], *options: str) -> str:
    source = "".join(f'#include "{header}"\n' for header in ["stdint.h", *headers])
    command = [*shlex.split(compiler), "-E", "-P", "-ffreestanding", "-I.", *options, "-xc", "-"]
    return subprocess.check_output(command, input=source, text=True)


def _form(node: Any, structs: dict[str, tuple[str, int]]) -> tuple[str, int]:
    """The struct module's code for its alignment, and its size if Python sees it as bytes."""
    if isinstance(node, c_ast.PtrDecl):
        return "Q", 0
    if isinstance(node, c_ast.ArrayDecl):
        code, size = _form(node.type, structs)
        return code, (size or struct.calcsize(code)) * int(node.dim.value, 0)
    if isinstance(node.type, c_ast.Struct):
        return structs[node.type.name]
    return _CODES[node.type.names[0]], 0


def _struct(node: Any, structs: dict[str, tuple[str, int]]) -> str:
    """The struct module's native mode pads as the C compiler does."""
    members = {member.name: _form(member.type, structs) for member in node.decls}
    form, offsets = "@", {}
    for name, (code, size) in members.items():
        offsets[name] = struct.calcsize(f"{form}0{code}")
        form += f"0{code}{size}s" if size else code
    widest = max((code for code, _ in members.values()), key=struct.calcsize)
    structs[node.name] = widest, struct.calcsize(form := f"{form}0{widest}")
    zeros = {name: b"" if size else 0 for name, (_, size) in members.items()}
    return _STRUCT.format(
        name=node.name.title().replace("_", ""),
        form=form,
        offsets=offsets,
        names=", ".join(members),
        types=", ".join(f'"{name}": {type(zero).__name__}' for name, zero in zeros.items()),
        parameters=", ".join(f"{n}: {type(zero).__name__} = {zero!r}" for n, zero in zeros.items()),
        values=", ".join(f'"{name}": {name}' for name in members),
    )


def _bindings(compiler: str, headers: list[str]) -> Iterator[str]:
    ours, others = (set(_preprocess(compiler, each, "-dM").splitlines()) for each in (headers, []))
    for _, name, value in map(str.split, sorted(ours - others)):
        yield f"{name}: int = {value}"
    structs: dict[str, tuple[str, int]] = {}
    for declaration in c_parser.CParser().parse(_preprocess(compiler, headers)).ext:
        if isinstance(node := declaration.type, c_ast.Enum):
            yield from (f"{it.name}: int = {it.value.value}" for it in node.values.enumerators)
        elif isinstance(node, c_ast.Struct) and node.decls:
            yield _struct(node, structs)


if __name__ == "__main__":
    print(_START, *_bindings(sys.argv[1], sys.argv[2:]), sep="\n")
