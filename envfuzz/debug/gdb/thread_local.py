"""Where a thread has a module's thread-local variables."""

from envfuzz.debug.inspection import Inspection, Thread
from envfuzz.debug.module import Module
from rewriter.elf.linking import dynamic_symbols, relocations

_PT_TLS = 7
_R_DTPMOD64, _R_TPOFF64 = 16, 18
_NOT_ALLOCATED = 2**64 - 1


def thread_local_block(
    inspection: Inspection, thread: Thread, module: Module, bias: int, is_program: bool
) -> int | None:
    """By what the loader has written into the module's GOT, so it needs no libthread_db."""
    image, base = module.image, thread.fs_base
    if not (segment := image.segment(_PT_TLS)) or not base:
        return None
    if is_program:
        size = segment.memory_size
        return base - size - (-segment.address - size) % max(segment.align, 1)
    symbols = dynamic_symbols(image)
    # A symbol with a name may have been interposed, so those come last.
    for address, kind, index, addend in sorted(relocations(image), key=lambda each: each.symbol):
        if kind not in (_R_DTPMOD64, _R_TPOFF64) or (index and not symbols[index].section):
            continue
        word = inspection.word(bias + address) or 0
        if kind == _R_TPOFF64:
            return (base + word - addend - symbols[index].value) % 2**64
        # The thread's vector of blocks has two words for each module.
        block = inspection.word(((inspection.word(base + 8) or 0) + 16 * word) % 2**64)
        return block if word and block and block != _NOT_ALLOCATED else None
    return None
