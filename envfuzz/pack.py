"""Copying the binaries that a recording needs into its folder."""

import os
from dataclasses import replace
from pathlib import Path

from envfuzz import layout
from envfuzz.binaries import Binary
from envfuzz.errors import BadFileError
from envfuzz.out import Out, write_whole
from envfuzz.recording.capture import read_capture


def pack(out: Path = Path("out")) -> list[Path]:
    """Returns the copies. Packing again leaves sound ones alone, and mends the others."""
    problems = []
    with Out(out).reading():
        binaries = read_capture(Out(out).recording).manifest.binaries
        for binary in binaries:
            # One that is lost already is no reason to let the others get lost too.
            try:
                if not _is_packed(binary):
                    write_whole(binary.place_in(out), content_of(replace(binary, packed=None)))
            except BadFileError as error:
                problems.append(str(error))
    if problems:
        raise BadFileError(f"cannot pack {len(problems)} of the binaries: {problems[0]}")
    return [binary.place_in(out) for binary in binaries]


def user_tables() -> list[Path]:
    """Those of the working directory, which are laid over the built-in ones."""
    names = sorted(path.name for path in (layout.NATIVE / "tab").glob("*.tab"))
    return [Path(name) for name in names if Path(name).is_file()]


def content_of(binary: Binary) -> bytes:
    """The very bytes that were recorded."""
    with open(binary.open(), "rb") as file:
        file.seek(0)
        return file.read()


def _is_packed(binary: Binary) -> bool:
    if not binary.packed:
        return False
    try:
        os.close(binary.open())
    except BadFileError:
        return False
    return True
