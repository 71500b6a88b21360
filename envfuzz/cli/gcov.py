"""`gcov`."""

import shlex
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import counted, log, printable


@command()
@click.option("--to", type=PATH, metavar="DIR", help="Where to write.  [default: OUT/gcov]")
@click.argument("patches", type=PATH, nargs=-1, metavar="[PATCH...]")
def gcov(caller: Caller, patches: tuple[Path, ...], out: Path, to: Path | None) -> int:
    """Write gcov's data for a program built with --coverage.

    The counts are those of the recorded run and the whole queue, or else of the patches given.
    The paths of the .gcda files go to stdout.

    \b
    Example:
      env-fuzz gcov | xargs gcov
    """
    from envfuzz.coverage.gcov import gcov as collect

    result = collect(caller, out, to, patches)
    for path in result.files:
        print(shlex.quote(printable(str(path))))
    log.info(
        f"{counted(len(result.files), 'file')} with the counts of {counted(result.runs, 'run')}"
    )
    return 0
