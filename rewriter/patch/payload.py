"""Compiled C code that is copied into the output, and the way that trampolines call it."""

import io
from pathlib import Path

from rewriter._files import read_input
from rewriter.elf.frames import read_frames
from rewriter.elf.image import PAGE, PF_R, PF_X, Image
from rewriter.elf.unwind import frame_pointer_rules
from rewriter.elf.writer import cet_features
from rewriter.patch.memory import Memory
from rewriter.x86.assembly import Code, assemble, place

_PT_TLS = 7
_CALL = """
    lea rsp, [rsp - 128]
    push rsi
    push rax
    lea rsi, [rip + $argument]
    lea rax, [rip + $function]
    call $saver
    pop rax
    pop rsi
    lea rsp, [rsp + 128]
"""


def embed(memory: Memory, path: Path) -> dict[str, int]:
    import lief  # It takes as long to import as a small program does to rewrite.

    image = Image(path, read_input(path)).checked()
    binary = lief.ELF.parse(io.BytesIO(image.data))
    if binary is None:
        raise image.corrupt("its symbols and relocations cannot be read")
    if not image.is_position_independent:
        raise image.unsupported("embedded code must be built with -shared -fPIC")
    if image.segment(_PT_TLS):
        raise image.unsupported("embedded code cannot have thread-local variables")
    for relocation in binary.relocations:
        name = relocation.symbol and relocation.symbol.name
        need = f"the symbol {name!s}" if name else "a pointer in initialised data"
        raise image.unsupported(f"no loader relocates embedded code, but it needs {need}")

    bias = memory.next_page - (image.start - image.start % PAGE)
    for load in image.loads:
        skew = load.address % PAGE
        if bias + load.address - skew < memory.next_page:
            raise image.unsupported("two of its segments share a page")
        data = image.data[load.offset : load.offset + load.file_size].ljust(load.memory_size, b"\0")
        memory.add(".rewriter.embedded", load.flags, bytes(skew) + data, bias + load.address - skew)
    memory.unwind_tables.append((read_frames(image), bias))
    memory.cet_features &= cet_features(image)
    kinds = (lief.ELF.Symbol.TYPE.FUNC, lief.ELF.Symbol.TYPE.OBJECT)
    return {
        str(symbol.name): bias + symbol.value
        for symbol in binary.dynamic_symbols
        if symbol.shndx and symbol.type in kinds
    }


def call(memory: Memory, function: int, argument: int) -> Code:
    if not memory.state_saver:
        saver = place(assemble(Path(__file__).with_name("call.s").read_text()), 0)
        memory.state_saver = memory.add(".rewriter.call", PF_R | PF_X, saver).address
        memory.unwind_rules.append(
            (memory.state_saver, len(saver), frame_pointer_rules(len(saver)))
        )
    return assemble(_CALL, function=function, argument=argument, saver=memory.state_saver)
