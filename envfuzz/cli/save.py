"""`save`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import log


@command()
@click.option("--to", type=PATH, required=True, metavar="FILE", help="The file to write.")
@click.argument("patch", type=PATH)
def save(caller: Caller, patch: Path, to: Path, out: Path) -> int:
    """Save a finding as one file that `check` can run in any checkout.

    It says what of this machine the file holds.

    \b
    Example:
      env-fuzz save out/crash/SIGSEGV_*.patch --to tests/findings/header.finding
    """
    from envfuzz.findings.saving import save

    saved = save(caller, patch, to, out)
    log.info(f"saved {to}, of {to.stat().st_size:,} bytes")
    kinds = {
        "the values of the environment variables": saved.variables,
        "the content of the files": saved.files,
        "the traffic of": saved.streams,
    }
    held = [f"{kind} {', '.join(names)}" for kind, names in kinds.items() if names]
    rest = "the command line, and the paths, listings and ids that the program asked for"
    log.warning(
        "\n  ".join(["it may hold private data. Before you publish it, consider:", *held, rest])
    )
    return 0
