"""Opening an ELF file that may be damaged."""

import mmap
from typing import IO, cast

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

# What pyelftools raises at a file that a loader runs, but whose other parts are damaged.
DAMAGE = (
    ELFError,
    ValueError,
    LookupError,
    OverflowError,
    AssertionError,
    AttributeError,
    TypeError,
)


def map_elf(fd: int) -> tuple[mmap.mmap, ELFFile]:
    data = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
    return data, ELFFile(cast(IO[bytes], data))
