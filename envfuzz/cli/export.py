"""`export`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import log


@command()
@click.option("--to", type=PATH, required=True, metavar="DIR", help="A new or empty folder.")
@click.argument("patch", type=PATH)
def export(caller: Caller, patch: Path, out: Path, to: Path) -> int:
    """Write a finding's inputs as real files, with a run.sh for the original program.

    Nothing is run. DIR/run.sh runs the program in a sandbox, where it can change no file.

    \b
    Example:
      env-fuzz export out/crash/SIGSEGV_1a2b3c4d_m3.patch --to repro
    """
    from envfuzz.findings.export.exporting import export

    result = export(caller, patch, to, out)
    for note in result.notes:
        log.info(note)
    log.info(f"wrote {result.script}. It holds files that the program read: look before sharing it")
    return 0
