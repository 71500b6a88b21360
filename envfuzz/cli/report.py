"""`report`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import printable


@command()
@click.option("--to", type=PATH, metavar="FILE", help="The page.  [default: report.html in --out]")
def report(caller: Caller, out: Path, to: Path | None) -> int:
    """Write one self-contained HTML page: coverage over time, findings and input sources.

    The page's path is printed.

    \b
    Example:
      xdg-open "$(env-fuzz report)"
    """
    from envfuzz.findings.reporting import report

    print(printable(str(report(caller, out, to))), flush=True)
    return 0
