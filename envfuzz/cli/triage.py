"""`triage`."""

import json
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command
from envfuzz.messages import log


@command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.argument("patches", nargs=-1, type=PATH, metavar="[PATCH]...")
def triage(caller: Caller, patches: tuple[Path, ...], out: Path, as_json: bool) -> int:
    """Describe each distinct fault: its kind, its backtrace and the inputs that were changed.

    \b
    Example:
      env-fuzz triage
    """
    from envfuzz.findings.triage import triage
    from envfuzz.report.finding import VERSION
    from envfuzz.report.text import lines

    findings = triage(caller, patches, out)
    if as_json:
        entries = [finding.as_json() for finding in findings]
        print(json.dumps({"version": VERSION, "findings": entries}, indent=2))
    elif findings:
        click.echo("\n\n".join("\n".join(lines(each)) for each in findings))
    else:
        log.info(f"there are no findings in {out}")
    return 0
