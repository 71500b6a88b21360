"""Copying the binaries that a recording needs into its folder."""

import os
from dataclasses import replace
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.errors import BadFileError
from envfuzz.store.manifest import Binary
from envfuzz.store.out import Out, write_whole
from envfuzz.world.recording import open_recording


def pack(caller: Caller, out: Path = Path("out")) -> list[Path]:
    """Returns the copies. Packing again leaves sound ones alone, and mends the others."""
    problems = []
    with Out(out).reading():
        binaries = open_recording(caller, out).manifest.binaries
        for binary in binaries:
            # One that is lost already is no reason to let the others get lost too.
            try:
                if not _is_packed(binary):
                    write_whole(binary.place_in(out), replace(binary, packed=None).content())
            except BadFileError as error:
                problems.append(str(error))
    if problems:
        raise BadFileError(f"cannot pack {len(problems)} of the binaries: {problems[0]}")
    return [binary.place_in(out) for binary in binaries]


def _is_packed(binary: Binary) -> bool:
    if not binary.packed:
        return False
    try:
        os.close(binary.open())
    except BadFileError:
        return False
    return True
