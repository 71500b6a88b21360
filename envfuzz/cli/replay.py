"""`replay`."""

from pathlib import Path
from typing import Any

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command


@command()
@click.option("-d", "--debug", is_flag=True, help="Run it in gdb, up to the fault.")
@click.option(
    "-e",
    "--emulate",
    type=click.IntRange(0, 2),
    help="A call that was not recorded is fatal (0), warns (1) or is emulated (2).  "
    "[default: 2 with a patch, else 0]",
)
@click.option(
    "--log",
    type=click.IntRange(0, 3),
    default=1,
    help="0: quiet; 1: the program's output; 2: also what each patch changed; 3: also each call.",
)
@click.option("--hex", is_flag=True, help="Show data in hex.")
@click.option("--process", metavar="N|GLOB", help="Replay this process alone.")
@click.option(
    "--disagreements",
    is_flag=True,
    help="List the recorded calls that the model would answer otherwise. Status 1 if any.",
)
@click.argument("patches", nargs=-1, type=PATH, metavar="[PATCH]...")
def replay(caller: Caller, patches: tuple[Path, ...], out: Path, **settings: Any) -> int:
    """Run the program again from the recording.

    \b
    Example:
      env-fuzz replay out/crash/SIGSEGV_1a2b3c4d_m3.patch
      env-fuzz replay -d out/crash/SIGSEGV_1a2b3c4d_m3.patch
    """
    from envfuzz.debug.replay import ReplayOptions, replay

    return replay(caller, patches, out, ReplayOptions(**settings))
