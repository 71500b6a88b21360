"""ENVFUZZ_MODE=record and =replay: libenvfuzz.so starts this in the program's place."""

import os
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import command

# runtime/guest/hook/handover.c puts this before the variables that would affect Python's loader.
_DISGUISE = "ENVFUZZ_GIVEN_"


@command()
@click.argument("executable")
@click.argument("arguments", nargs=-1)
def main(caller: Caller, executable: str, arguments: tuple[str, ...], out: Path) -> int:
    from envfuzz.debug.replay import replay
    from envfuzz.record.recorder import RecordOptions, record

    out = Path(caller.environment.get("ENVFUZZ_OUT") or out)
    if caller.environment["ENVFUZZ_MODE"] == "replay":
        return replay(caller, (), out)
    environment = {
        name.removeprefix(_DISGUISE): value for name, value in caller.environment.items()
    }
    # Whoever started the program was free to call it anything.
    named = caller.which(arguments[0]) if arguments else None
    first = arguments[0] if named and os.path.samefile(named, executable) else executable
    return record(caller, [first, *arguments[1:]], out, RecordOptions(environment=environment))
