"""`coverage`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import log, printable, share


@command()
@click.option("--lcov", type=PATH, metavar="FILE", help="Also write an lcov tracefile.")
@click.option("--cover", multiple=True, metavar="GLOB", help="Measure these modules.")
def coverage(caller: Caller, lcov: Path | None, cover: tuple[str, ...], out: Path) -> int:
    """Show which source lines the queue covers.

    The program needs debug information, and no other preparation.

    \b
    Example:
      env-fuzz coverage --lcov queue.info
    """
    from envfuzz.coverage.lines import coverage
    from envfuzz.store.out import write_whole

    result = coverage(caller, out, cover)
    rows = [
        (sum(each.values()), len(each), "lines", file)
        for file, each in sorted(result.lines.items())
    ]
    if rows:
        rows.append((sum(row[0] for row in rows), sum(row[1] for row in rows), "lines", "in all"))
    else:
        log.warning("no module has line information: build with -g, or install the debug files")
    rows += [(*counts, "blocks", module) for module, counts in result.blocks.items()]
    for part, whole, unit, name in rows:
        click.echo(f"{share(part, whole):>4} {part:>9,} of {whole:>9,} {unit:6}  {printable(name)}")
    if lcov:
        write_whole(lcov, result.lcov())
    return 0
