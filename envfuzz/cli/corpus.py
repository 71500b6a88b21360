"""`corpus`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import counted, log


@command()
@click.option("--to", type=PATH, required=True, metavar="DIR", help="The folder to write into.")
@click.option(
    "--only", multiple=True, metavar="GLOB", help="The sources.  [default: the main input]"
)
def corpus(caller: Caller, to: Path, only: tuple[str, ...], out: Path) -> int:
    """Write the queue's inputs as plain files, for AFL++ or libFuzzer.

    \b
    Example:
      env-fuzz corpus --to seeds
    """
    from envfuzz.campaign.corpus import corpus

    log.info(f"{counted(len(corpus(caller, to, out, only)), 'input')} in {to}")
    return 0
