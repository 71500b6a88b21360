"""The commands that work on findings."""

import json
from pathlib import Path

import click

from envfuzz.cli.console import PATH, command, echo
from envfuzz.messages import log, printable


@command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.argument("patches", nargs=-1, type=PATH, metavar="[PATCH]...")
def triage(patches: tuple[Path, ...], out: Path, as_json: bool) -> int:
    """Describe each distinct fault: its kind, its backtrace and the inputs that were changed.

    \b
    Example:
      env-fuzz triage
    """
    from envfuzz.triage.entries import VERSION, triage
    from envfuzz.triage.text import lines

    findings = triage(patches, out)
    if as_json:
        entries = [finding.as_json() for finding in findings]
        print(json.dumps({"version": VERSION, "findings": entries}, indent=2))
    elif findings:
        echo("\n\n".join("\n".join(lines(each)) for each in findings))
    else:
        log.info(f"there are no findings in {out}")
    return 0


@command()
@click.option("--to", type=PATH, metavar="FILE", help="Write a new file, and leave PATCH alone.")
@click.option(
    "--max-time",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Stop with the best so far after this many seconds, as Ctrl-C does.",
)
@click.argument("patch", type=PATH)
def minimize(patch: Path, out: Path, to: Path | None, max_time: float | None) -> int:
    """Reduce a patch to the fewest changed messages and bytes that give the same fault.

    PATCH is replaced, and kept as PATCH.orig. The result's path is printed.

    \b
    Example:
      env-fuzz minimize out/crash/SIGSEGV_1a2b3c4d_m3.patch
    """
    from envfuzz.verify.minimizing import minimize

    result = minimize(patch, out, to, max_time)
    text = f"from {result.before} to {result.after}"
    text = text if result.after < result.before else f"still {result.after}"
    text += "; stopped early" * (not result.is_complete)
    log.info(text + f"; the original is {result.original}" * bool(result.original))
    print(printable(str(result.path)), flush=True)
    return 0
