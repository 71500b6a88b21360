"""Finding separate debug information, where gdb would."""

import contextlib
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from rewriter.elf.image import Image
from rewriter.errors import RewriteError


def _section(image: Image, name: str) -> bytes:
    return image.contents(image.section(name))


def _build_id(image: Image) -> bytes:
    return _section(image, ".note.gnu.build-id")[16:]


def _by_build_id(identity: bytes, roots: Sequence[Path]) -> list[Path]:
    name = f".build-id/{identity[:1].hex()}/{identity[1:].hex()}.debug"
    return [folder / name for folder in roots if identity]


def _opened(paths: list[Path]) -> Iterator[tuple[Image, bytes]]:
    """Each with its build id."""
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(OSError, RewriteError), path.open("rb") as file:
            yield (image := Image.mapped(path, file)), _build_id(image)


def debug_file(image: Image, roots: Sequence[Path]) -> Image:
    """The file itself, unless it is stripped and another is proved to belong to it."""
    if _section(image, ".debug_abbrev") or _section(image, ".zdebug_abbrev"):
        return image
    identity, link = _build_id(image), _section(image, ".gnu_debuglink")
    name, checksum = os.fsdecode(link.split(b"\0")[0]), int.from_bytes(link[-4:], "little")
    path = image.path
    folders = [path.parent, path.parent / ".debug"]
    folders += [root / path.parent.relative_to("/") for root in roots]
    linked = [folder / name for folder in folders if name and folder / name != path]
    for found, build_id in _opened(_by_build_id(identity, roots) + linked):
        if build_id == identity if identity else zlib.crc32(found.data) == checksum:
            return found
    return image


def shared_debug_file(image: Image, roots: Sequence[Path]) -> Image | None:
    """What dwz has moved out of several debug files."""
    name, _, identity = _section(image, ".gnu_debugaltlink").partition(b"\0")
    named = os.fsdecode(name)
    paths = [image.path.resolve().parent / named, *_by_build_id(identity, roots)] if name else []
    paths += [root / named.removeprefix("/usr/lib/debug/") for root in roots if name]
    return next((found for found, build_id in _opened(paths) if build_id == identity), None)
