"""`run`."""

from pathlib import Path
from typing import Any

from envfuzz.caller import Caller
from envfuzz.cli.console import command
from envfuzz.cli.fuzz import fuzz_options, run_campaign
from envfuzz.cli.record import record_options, record_program


@command(allow_interspersed_args=False)
@fuzz_options
@record_options
def run(caller: Caller, program: tuple[str, ...], out: Path, **settings: Any) -> int:
    """Record a program, and then fuzz it.

    \b
    Example:
      env-fuzz run --max-time 60 -- xmllint page.xml
    """
    if settings["verify"]:
        from envfuzz.engine.isolation import check_sandbox

        check_sandbox()
    record_program(caller, program, out, settings)
    return run_campaign(caller, out, settings)
