"""`check`."""

from collections import Counter
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import FAILURE, PATH, command
from envfuzz.messages import log, printable


@command()
@click.option("--junit", type=PATH, metavar="FILE", help="Also write the results as JUnit XML.")
@click.option("--sarif", type=PATH, metavar="FILE", help="Also write the failures as SARIF.")
@click.argument("patches", nargs=-1, type=PATH, metavar="[PATCH]...")
def check(
    caller: Caller, patches: tuple[Path, ...], out: Path, junit: Path | None, sarif: Path | None
) -> int:
    """Run findings against the binaries that are on disk now.

    A PATCH may also be a saved finding, or a folder. The status is 1 if any still fails, 0 if all
    are fixed, and otherwise 125.

    \b
    Example:
      env-fuzz check
      env-fuzz check --junit results.xml tests/findings
    """
    from envfuzz.findings.checking import check
    from envfuzz.report import checked
    from envfuzz.store.out import write_whole

    def show(result: checked.Checked) -> None:
        colour = "red" if result.finding else "green" if result.state == checked.FIXED else "yellow"
        click.echo(f"{printable(str(result.path))}: {click.style(result.text, fg=colour)}")

    results = check(caller, patches, out, show)
    if junit:
        write_whole(junit, checked.junit(results))
    if sarif:
        write_whole(sarif, checked.sarif(results, caller.directory))
    states = Counter(each.state for each in results)
    log.info(
        ", ".join(f"{count:,} {state}" for state, count in states.items())
        or "there are no findings to check"
    )
    return 1 if any(each.finding for each in results) else FAILURE * (checked.NOT_REACHED in states)
