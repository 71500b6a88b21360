"""`verify`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import log, printable


@command()
@click.option(
    "--timeout",
    type=click.FloatRange(0, 2**31, min_open=True),
    default=20,
    metavar="S",
    help="Processor time for one run. A hang has to outlast it.  [default: 20]",
)
@click.argument("patches", nargs=-1, type=PATH, metavar="[PATCH]...")
def verify(caller: Caller, patches: tuple[Path, ...], out: Path, timeout: float) -> int:
    """Run findings natively, in a sandbox, and store the verdicts.

    The status is 0 if all are confirmed, and otherwise 1.

    \b
    Example:
      env-fuzz verify
    """
    from envfuzz.findings.verify.verifier import verify
    from envfuzz.report.text import styled_verdict
    from envfuzz.store.verdicts import CONFIRMED, Verdict

    def show(path: Path, verdict: Verdict) -> None:
        slow = "slow: " * verdict.is_slow
        click.echo(
            f"{printable(str(path))}: {styled_verdict(verdict.native, slow + verdict.reason)}"
        )

    if not (verdicts := verify(caller, patches, out, timeout, show)):
        log.info(f"there are no findings in {out}")
    return int(any(each.native != CONFIRMED for each in verdicts.values()))
