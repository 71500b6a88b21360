"""Finding separate debug information, where gdb would."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

from envfuzz.triage.elf.reading import DAMAGE, map_elf

FOLDERS_VARIABLE = "ENVFUZZ_DEBUG_DIRS"


def debug_folders() -> list[Path]:
    given = os.environ.get(FOLDERS_VARIABLE, "").split(":")
    return [*(Path(each).absolute() for each in given if each), Path("/usr/lib/debug")]


def _section(elf: ELFFile, name: str) -> bytes:
    section = elf.get_section_by_name(name)
    return b"" if section is None else bytes(section.data())


def _build_id(elf: ELFFile) -> bytes:
    return _section(elf, ".note.gnu.build-id")[16:]


def _by_build_id(identity: bytes) -> list[Path]:
    name = f".build-id/{identity[:1].hex()}/{identity[1:].hex()}.debug"
    return [folder / name for folder in debug_folders() if identity]


def _opened(paths: list[Path]) -> Iterator[tuple[Path, memoryview, ELFFile]]:
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(OSError, *DAMAGE), path.open("rb") as file:
            data, elf = map_elf(file.fileno())
            yield path, memoryview(data), elf


def debug_file(elf: ELFFile, path: Path) -> tuple[ELFFile, Path]:
    """The file itself, unless it is stripped and another is proved to belong to it."""
    if _section(elf, ".debug_abbrev") or _section(elf, ".zdebug_abbrev"):
        return elf, path
    identity, link = _build_id(elf), _section(elf, ".gnu_debuglink")
    name, checksum = os.fsdecode(link.split(b"\0")[0]), int.from_bytes(link[-4:], "little")
    folders = [path.parent, path.parent / ".debug"]
    folders += [root / path.parent.relative_to("/") for root in debug_folders()]
    linked = [folder / name for folder in folders if name and folder / name != path]
    for candidate, data, found in _opened(_by_build_id(identity) + linked):
        if _build_id(found) == identity if identity else zlib.crc32(data) == checksum:
            return found, candidate
    return elf, path


def shared_debug_file(elf: ELFFile, path: Path) -> ELFFile | None:
    """What dwz has moved out of several debug files."""
    name, _, identity = _section(elf, ".gnu_debugaltlink").partition(b"\0")
    named = os.fsdecode(name)
    paths = [path.resolve().parent / named, *_by_build_id(identity)] if name else []
    paths += [root / named.removeprefix("/usr/lib/debug/") for root in debug_folders() if name]
    return next((found for _, _, found in _opened(paths) if _build_id(found) == identity), None)
