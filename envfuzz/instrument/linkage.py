"""What an ELF file tells the dynamic loader, and keeping its search path true in another folder."""

import os
import re
from pathlib import Path

from envfuzz.engine.binaries import NotAProgramError, read_elf
from rewriter.elf import image as elf
from rewriter.elf.marker import read_marker
from rewriter.errors import RewriteError

_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


class Linkage:
    def __init__(self, image: elf.Image) -> None:
        runpath, rpath = image.strings(elf.DT_RUNPATH), image.strings(elf.DT_RPATH)
        self.path, self.loader, self.is_program = image.path, image.loader, image.is_program
        self.soname = next(iter(image.strings(elf.DT_SONAME)), None)
        self.is_instrumented = read_marker(image) is not None
        self.search_path = (runpath or rpath or [""])[-1]
        self.outranks_environment = any(rpath) and not runpath
        """The search path is a DT_RPATH, which comes before LD_LIBRARY_PATH."""

    @property
    def folders(self) -> list[str]:
        """The search path, with $ORIGIN spelt out."""
        origin = self.path.resolve().parent if self.is_program else self.path.absolute().parent
        entries = self.search_path.split(":") if self.search_path else []
        return [_ORIGIN.sub(lambda _: str(origin), entry) for entry in entries]

    def search_path_at(self, output: Path, lib: Path) -> str:
        """For a copy at `output`: it finds what the original finds, but what is in `lib` first."""
        first = [f"$ORIGIN/{os.path.relpath(lib.resolve(), output.parent.resolve())}"]
        return ":".join(first * self.outranks_environment + self.folders)


def read_linkage(path: Path) -> Linkage:
    """Raises NotAProgramError, which says what is wrong with the file."""
    if not path.is_file():
        kind = "it is a directory" if path.is_dir() else "it is not a regular file"
        raise NotAProgramError(kind if path.exists() else "no such file")
    with path.open("rb") as file:
        start = file.read(4)
        if start.startswith(b"#!"):
            raise NotAProgramError("it is a script; instrument its interpreter instead")
        if start != b"\x7fELF":
            raise NotAProgramError("it is not an ELF file")
    try:
        return Linkage(read_elf(path).checked())
    except RewriteError as error:
        raise NotAProgramError(error.cause) from None


def make_search_path_of_last_need(path: Path) -> None:
    """The rewriter adds a string only as a needed library; this turns it into the search path."""
    image = read_elf(path)
    entries, dynamic = image.dynamic, image.segment(elf.PT_DYNAMIC)
    _, string = entries.pop(max(i for i, (tag, _) in enumerate(entries) if tag == elf.DT_NEEDED))
    assert dynamic
    with path.open("r+b") as file:
        file.seek(dynamic.offset)
        for tag, value in [*entries, (0, 0)]:
            file.write(
                elf.DYNAMIC.pack(tag, string if tag in (elf.DT_RPATH, elf.DT_RUNPATH) else value)
            )
