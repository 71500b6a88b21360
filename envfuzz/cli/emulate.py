"""`emulate`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import WORD, command


@command(allow_interspersed_args=False)
@click.option(
    "--log",
    type=click.IntRange(0, 3),
    default=1,
    help="0: quiet; 1: the program's output; 3: also each call.",
)
@click.argument("program", nargs=-1, type=WORD, metavar="[[--] PROG ARG...]")
def emulate(caller: Caller, program: tuple[str, ...], out: Path, log: int) -> int:
    """Run a program in the model alone, in the world of the recording.

    \b
    Example:
      env-fuzz emulate
      env-fuzz emulate -- jq --sort-keys . data.json
    """
    from envfuzz.debug.emulate import emulate

    return emulate(caller, program, out, log)
