"""`show` and `doctor`."""

import json
import os
import sys
from pathlib import Path

import click

from envfuzz.cli.console import FAILURE, command


@command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def show(out: Path, as_json: bool) -> int:
    """List the recording's processes, modules, sources of input and calls.

    \b
    Example:
      env-fuzz show | less
    """
    from envfuzz.show import Contents

    contents = Contents(out)
    if as_json:
        json.dump(contents.summary() | {"calls": list(contents.calls())}, sys.stdout)
        print()
    else:
        sys.stdout.writelines(f"{line}\n" for line in contents.lines())
    return 0


@command()
def doctor(out: Path) -> int:
    """Say what this kernel and processor offer, and what follows from anything missing.

    \b
    Example:
      env-fuzz doctor
    """
    from envfuzz.doctor import examine

    system, features = os.uname(), examine()
    print(f"{system.sysname} {system.release} on {system.machine}")
    for feature, is_there in features.items():
        print(
            f"  ok       {feature.name}"
            if is_there
            else f"  missing  {feature.name}: {feature.without}"
        )
    is_usable = all(is_there or not feature.is_needed for feature, is_there in features.items())
    return 0 if is_usable else FAILURE
