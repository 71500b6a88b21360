"""The files that put libenvfuzz.so in a lib/ folder, and what they remember of its libc."""

import hashlib
import os
import sys
from pathlib import Path

from envfuzz import __version__
from envfuzz.caller import Caller
from envfuzz.engine import NATIVE
from envfuzz.engine.plan import Plan
from envfuzz.engine.tables import load_tables
from envfuzz.instrument.glibc import LIBC

LIBRARY = "libenvfuzz.so"
_PLAN = f"{LIBRARY}.plan"
_STAMP = f"{LIBC}.origin"


def draft_library(caller: Caller, folder: Path, lib: Path, libc: Path) -> dict[Path, Path]:
    """Writes drafts in `folder`, and returns them by their output."""
    plan = Plan(load_tables(caller.directory))
    plan.fields["program"] = plan.add_string("".join(f"{word}\0" for word in _handover_command()))
    with (folder / _PLAN).open("wb") as file:
        plan.write(file.fileno())
    (folder / _STAMP).write_bytes(_stamp(libc))
    return {
        lib / LIBRARY: NATIVE / LIBRARY,
        lib / _PLAN: folder / _PLAN,
        lib / _STAMP: folder / _STAMP,
    }


def libc_origin(lib: Path) -> Path | None:
    """The file from which the folder's patched libc was made, if both are still there."""
    if not (lib / _STAMP).is_file() or not (lib / LIBC).is_file():
        return None
    origin = Path(os.fsdecode((lib / _STAMP).read_bytes().partition(b"\n")[0]))
    return origin if origin.is_file() else None


def is_up_to_date(lib: Path, libc: Path) -> bool:
    return bool(libc_origin(lib)) and (lib / _STAMP).read_bytes() == _stamp(libc)


def _stamp(libc: Path) -> bytes:
    digest = hashlib.sha256(libc.read_bytes()).hexdigest()
    return os.fsencode(f"{libc.resolve()}\nsha256 {digest}\nenvfuzz {__version__}\n")


def _handover_command() -> list[str]:
    """Runs this very installation, whatever the program's folder and PYTHONPATH hold."""
    root = str(Path(__file__).parents[2])
    script = f"import sys; sys.path.append({root!r}); from envfuzz.cli.handover import main; main()"
    return [sys.executable, "-E", "-P", "-c", script, "--"]
