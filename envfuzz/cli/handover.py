"""ENVFUZZ_MODE=record and =replay: libenvfuzz.so starts this in the program's place."""

import os
import shutil
from pathlib import Path

import click

from envfuzz.cli.console import command
from envfuzz.environment import given_environment

# runtime/guest/hook/handover.c puts this before the variables that would affect Python's loader.
_DISGUISE = "ENVFUZZ_GIVEN_"


@command()
@click.argument("executable")
@click.argument("arguments", nargs=-1)
def main(executable: str, arguments: tuple[str, ...], out: Path) -> int:
    from envfuzz.record import RecordOptions, record
    from envfuzz.replay import replay

    out = Path(os.environ.get("ENVFUZZ_OUT") or out)
    if os.environ["ENVFUZZ_MODE"] == "replay":
        return replay((), out)
    given = given_environment()
    environment = {name.removeprefix(_DISGUISE): value for name, value in given.items()}
    # Whoever started the program was free to call it anything.
    named = shutil.which(arguments[0]) if arguments else None
    first = arguments[0] if named and os.path.samefile(named, executable) else executable
    return record([first, *arguments[1:]], out, RecordOptions(environment=environment))
