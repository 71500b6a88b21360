"""`minimize`."""

from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import log, printable


@command()
@click.option("--to", type=PATH, metavar="FILE", help="Write a new file, and leave PATCH alone.")
@click.option(
    "--max-time",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Stop with the best so far after this many seconds, as Ctrl-C does.",
)
@click.argument("patch", type=PATH)
def minimize(
    caller: Caller, patch: Path, out: Path, to: Path | None, max_time: float | None
) -> int:
    """Reduce a patch to the fewest changed messages and bytes that give the same fault.

    PATCH is replaced, and kept as PATCH.orig. The result's path is printed.

    \b
    Example:
      env-fuzz minimize out/crash/SIGSEGV_1a2b3c4d_m3.patch
    """
    from envfuzz.findings.verify.minimizing import minimize

    result = minimize(caller, patch, out, to, max_time)
    text = f"from {result.before} to {result.after}"
    text = text if result.after < result.before else f"still {result.after}"
    text += "; stopped early" * (not result.is_complete)
    log.info(text + f"; the original is {result.original}" * bool(result.original))
    print(printable(str(result.path)), flush=True)
    return 0
