"""`record`."""

from pathlib import Path
from typing import Any

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, WORD, command, cpu_option, options

record_options = options(
    click.option("--dir", "directory", type=PATH, metavar="DIR", help="Run the program in DIR."),
    click.option("--preload", type=PATH, multiple=True, metavar="LIB", help="Preload LIB into it."),
    click.option("--sanitize", is_flag=True, help="Make heap errors abort the program."),
    click.option(
        "--isolate",
        is_flag=True,
        help="Give it only a loopback network, and keep its writes to the working directory.",
    ),
    click.option(
        "--client", metavar="CMD", help="Run this shell command once it listens, and then stop it."
    ),
    click.option(
        "--include",
        type=PATH,
        multiple=True,
        metavar="DIR",
        help="Let changed runs use the files in DIR, even if this run does not.",
    ),
    click.option(
        "--add", is_flag=True, help="Add to the folder's recordings, instead of replacing them."
    ),
    click.option("--pcap", default="RECORD.pcap.gz", metavar="NAME", help="The recording's name."),
    click.option(
        "--fork",
        type=click.Choice(["all", "parent", "child", "fail"]),
        default="all",
        help="Which side of a fork is replayed and fuzzed, or fail to refuse forks.",
    ),
    click.argument("program", nargs=-1, required=True, type=WORD, metavar="[--] PROG ARG..."),
)


def record_program(
    caller: Caller, program: tuple[str, ...], out: Path, settings: dict[str, Any]
) -> int:
    """Takes the settings that are its own out of the dictionary."""
    from envfuzz.record.recorder import RecordOptions, record

    names = (
        "directory",
        "preload",
        "sanitize",
        "pcap",
        "fork",
        "isolate",
        "client",
        "include",
        "add",
    )
    own = {name: settings.pop(name) for name in names}
    return record(caller, program, out, RecordOptions(**own))


@command(allow_interspersed_args=False)
@cpu_option
@record_options
def record(caller: Caller, program: tuple[str, ...], out: Path, **settings: Any) -> int:
    """Run a program for real, and record it.

    \b
    Example:
      env-fuzz record -- jq . data.json
      env-fuzz record --isolate --client 'redis-cli ping' -- redis-server
    """
    return record_program(caller, program, out, settings)
