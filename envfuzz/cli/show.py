"""`show`."""

import json
import sys
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import command


@command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def show(caller: Caller, out: Path, as_json: bool) -> int:
    """List the recording's processes, modules, sources of input and calls.

    \b
    Example:
      env-fuzz show | less
    """
    from envfuzz.report.contents import Contents

    contents = Contents(caller, out)
    if as_json:
        json.dump(contents.summary() | {"calls": list(contents.calls())}, sys.stdout)
        print()
    else:
        sys.stdout.writelines(f"{line}\n" for line in contents.lines())
    return 0
