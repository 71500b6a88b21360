"""`record` and `replay`."""

from pathlib import Path
from typing import Any

import click

from envfuzz.cli.console import command, cpu_option, options
from envfuzz.environment import given_environment

record_options = options(
    click.option("--dir", "directory", type=Path, metavar="DIR", help="Run the program in DIR."),
    click.option("--preload", type=Path, multiple=True, metavar="LIB", help="Preload LIB into it."),
    click.option("--pcap", default="RECORD.pcap.gz", metavar="NAME", help="The recording's name."),
    click.option(
        "--fork",
        type=click.Choice(["all", "parent", "child", "fail"]),
        default="all",
        help="Which side of a fork is replayed and fuzzed, or fail to refuse forks.",
    ),
    click.argument(
        "program", nargs=-1, required=True, type=click.UNPROCESSED, metavar="[--] PROG ARG..."
    ),
)


def record_program(program: tuple[str, ...], out: Path, settings: dict[str, Any]) -> int:
    """Takes the settings that are its own out of the dictionary."""
    from envfuzz.record import RecordOptions, record

    own = {name: settings.pop(name) for name in ("directory", "preload", "pcap", "fork")}
    return record(program, out, RecordOptions(environment=given_environment(), **own))


@command(allow_interspersed_args=False)
@cpu_option
@record_options
def record(program: tuple[str, ...], out: Path, **settings: Any) -> int:
    """Run a program for real, and record it.

    \b
    Example:
      env-fuzz record -- jq . data.json
    """
    return record_program(program, out, settings)


@command()
@click.option(
    "-e",
    "--emulate",
    type=click.IntRange(0, 2),
    help="A call that was not recorded is fatal (0), warns (1) or is emulated (2).  "
    "[default: 2 with a patch, else 0]",
)
@click.option(
    "--log",
    type=click.IntRange(0, 3),
    default=1,
    help="0: quiet; 1: the program's output; 2: also what each patch changed; 3: also each call.",
)
@click.option("--hex", is_flag=True, help="Show data in hex.")
@click.option("--process", metavar="N|GLOB", help="Replay this process alone.")
@click.argument("patches", nargs=-1, type=Path, metavar="[PATCH]...")
def replay(patches: tuple[Path, ...], out: Path, **settings: Any) -> int:
    """Run the program again from the recording.

    \b
    Example:
      env-fuzz replay out/crash/SIGSEGV_1a2b3c4d_m3.patch
    """
    from envfuzz.replay import ReplayOptions, replay

    return replay(patches, out, ReplayOptions(**settings))
