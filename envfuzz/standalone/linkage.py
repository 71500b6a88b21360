"""What an ELF file tells the dynamic loader, and keeping its search path true in another folder."""

import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import NoteSegment

from envfuzz.elf import NotAProgramError, read_elf

_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")
_ENTRY = struct.Struct("<qQ")
_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_DF_1_PIE = 0x08000000


@dataclass(frozen=True)
class Linkage:
    path: Path
    loader: Path | None
    soname: str | None
    is_program: bool
    is_instrumented: bool
    search_path: str
    """Its DT_RUNPATH, or else its DT_RPATH."""
    outranks_environment: bool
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
        loader = read_elf(path).loader
        try:
            return _parse(path, loader, ELFFile(file))
        # On damaged tables pyelftools lets all of these out.
        except (ELFError, ArithmeticError, AssertionError, OSError, TypeError, ValueError):
            raise NotAProgramError("the ELF file is damaged or cut short") from None


def _parse(path: Path, loader: Path | None, elf: ELFFile) -> Linkage:
    texts, flags, is_instrumented = {}, 0, False
    for segment in elf.iter_segments():
        if isinstance(segment, NoteSegment):
            is_instrumented |= any(note["n_name"] == "rewriter" for note in segment.iter_notes())
        elif isinstance(segment, DynamicSegment):
            for tag in segment.iter_tags():
                if tag["d_tag"] in ("DT_SONAME", "DT_RPATH", "DT_RUNPATH"):
                    name = tag["d_tag"].removeprefix("DT_").lower()
                    texts[name] = getattr(tag, name)
                elif tag["d_tag"] == "DT_FLAGS_1":
                    flags = tag["d_val"]
    # libc can be run too, but it has a soname and is a library first.
    runs = bool(flags & _DF_1_PIE or (loader and "soname" not in texts))
    return Linkage(
        path,
        loader,
        texts.get("soname"),
        is_program=runs or elf["e_type"] == "ET_EXEC",
        is_instrumented=is_instrumented,
        search_path=texts.get("runpath", texts.get("rpath", "")),
        outranks_environment=bool(texts.get("rpath")) and "runpath" not in texts,
    )


def make_search_path_of_last_need(path: Path) -> None:
    """The rewriter adds a string only as a needed library; this turns it into the search path."""
    with path.open("r+b") as file:
        dynamic = next(ELFFile(file).iter_segments("PT_DYNAMIC"))
        entries = list(_ENTRY.iter_unpack(dynamic.data()))
        entries = entries[: [tag for tag, _ in entries].index(0)]
        last = max(index for index, (tag, _) in enumerate(entries) if tag == _DT_NEEDED)
        _, string = entries.pop(last)
        file.seek(dynamic["p_offset"])
        for tag, value in [*entries, (0, 0)]:
            file.write(_ENTRY.pack(tag, string if tag in (_DT_RPATH, _DT_RUNPATH) else value))
