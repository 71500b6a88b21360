"""Compiled C code that is copied into the output, and the way that trampolines call it."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rewriter._files import read_input
from rewriter.elf.frames import read_frames
from rewriter.elf.image import DT_NEEDED, PAGE, PF_R, PF_W, PF_X, Image
from rewriter.elf.linking import word_at
from rewriter.elf.unwind import frame_pointer_rules
from rewriter.elf.writer import SHADOW_STACK, cet_features
from rewriter.patch.memory import Memory
from rewriter.x86.assembly import Code, assemble, place

if TYPE_CHECKING:
    import lief

INCLUDE_DIR = Path(__file__).parents[1] / "include"

_DT_INIT_ARRAY, _DT_FINI_ARRAY = (25, 27), (26, 28)
_PLAIN_RELOCATIONS = ("X86_64_64", "X86_64_GLOB_DAT", "X86_64_JUMP_SLOT", "X86_64_RELATIVE")
_PT_TLS = 7
_CALL = """
    lea rsp, [rsp - 128]
    push rsi
    push rax
    lea rsi, [rip + $argument]
    lea rax, [rip + $function]
    call $saver
    {leaving}
    pop rax
    pop rsi
    lea rsp, [rsp + 128]
"""
# Goes to the address in rsi unless that is 0, with the flags untouched. Nothing reaches the lea,
# which tells the unwind table that the stack is as it was.
_LEAVING = """
    xchg rcx, rsi
    jrcxz staying
    xchg rcx, rsi
    pop rax
    xchg rsi, [rsp]
    ret 128
    lea rsp, [rsp - 8]
staying:
    mov rcx, rsi
"""


class Relocation(NamedTuple):
    address: int
    value: int
    """A link-time address, or what is added to the import."""
    name: bytes
    """Of the import, if it is one."""
    is_weak: bool


class Embedded(NamedTuple):
    symbols: dict[str, int]
    relocations: list[Relocation]
    constructors: range
    """The addresses of the words that point to them."""
    destructors: range
    needed: list[str]


def embed(memory: Memory, path: Path) -> dict[str, int]:
    """For code that needs no start-up."""
    return link(memory, Image(path, read_input(path)).checked(), may_relocate=False).symbols


def link(memory: Memory, image: Image, may_relocate: bool = True) -> Embedded:
    import lief  # It takes as long to import as a small program does to rewrite.

    binary = lief.ELF.parse(io.BytesIO(image.data))
    if binary is None:
        raise image.corrupt("its symbols and relocations cannot be read")
    if not image.is_position_independent or image.loader:
        raise image.unsupported("embedded code must be built with -shared -fPIC")
    if image.segment(_PT_TLS):
        raise image.unsupported("embedded code cannot have thread-local variables")
    bias = memory.next_page - (image.start - image.start % PAGE)
    relocations = [_relocation(image, each, bias) for each in binary.relocations]
    if relocations and not may_relocate:
        name = relocations[0].name.decode()
        need = f"the symbol {name}" if name else "a pointer in initialised data"
        raise image.unsupported(f"no loader relocates embedded code, but it needs {need}")

    for load in image.loads:
        skew = load.address % PAGE
        if bias + load.address - skew < memory.next_page:
            raise image.unsupported("two of its segments share a page")
        data = image.data[load.offset : load.offset + load.file_size].ljust(load.memory_size, b"\0")
        memory.add(".rewriter.embedded", load.flags, bytes(skew) + data, bias + load.address - skew)
    memory.unwind_tables.append((read_frames(image), bias))
    memory.cet_features &= cet_features(image)
    kinds = (lief.ELF.Symbol.TYPE.FUNC, lief.ELF.Symbol.TYPE.OBJECT)
    symbols = {
        str(symbol.name): bias + symbol.value
        for symbol in binary.dynamic_symbols
        if symbol.shndx and symbol.type in kinds
    }
    constructors, destructors = (
        range(start := bias + image.tags.get(at, 0), start + image.tags.get(size, 0), 8)
        for at, size in (_DT_INIT_ARRAY, _DT_FINI_ARRAY)
    )
    return Embedded(symbols, relocations, constructors, destructors, image.strings(DT_NEEDED))


def _relocation(image: Image, given: "lief.ELF.Relocation", bias: int) -> Relocation:
    address, symbol = given.address, given.symbol
    writable = (load for load in image.loads if load.flags & PF_W)
    if not any(0 <= address - load.address < load.memory_size for load in writable):
        raise image.unsupported("embedded code must be built with -shared -fPIC")
    is_indirect = symbol and symbol.shndx and symbol.type.name == "GNU_IFUNC"
    if given.type.name not in _PLAIN_RELOCATIONS or is_indirect:
        raise image.unsupported("embedded code cannot use indirect functions or TLS")
    addend = given.addend if given.is_rela else word_at(image, address)
    if symbol and symbol.name and not symbol.shndx:
        is_weak = symbol.binding.name == "WEAK"
        return Relocation(bias + address, addend, str(symbol.name).encode(), is_weak)
    return Relocation(bias + address, bias + (symbol.value if symbol else 0) + addend, b"", False)


def call(memory: Memory, function: int, argument: int, may_leave: bool = False) -> Code:
    """With `may_leave`, the program goes on at what the function leaves in rsi, unless it is 0."""
    if not memory.state_saver:
        saver = place(assemble(Path(__file__).with_name("call.s").read_text()), 0)
        memory.state_saver = memory.add(".rewriter.call", PF_R | PF_X, saver).address
        memory.unwind_rules.append(
            (memory.state_saver, len(saver), frame_pointer_rules(len(saver)))
        )
    memory.cet_features &= ~(SHADOW_STACK * may_leave)
    source = _CALL.format(leaving=_LEAVING * may_leave)
    return assemble(source, function=function, argument=argument, saver=memory.state_saver)
