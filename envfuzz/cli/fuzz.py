"""`fuzz`."""

import signal
from functools import partial
from pathlib import Path
from typing import Any

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, command, cpu_option, on_termination, options

_positive = click.IntRange(1, 2**31)

fuzz_options = options(
    click.option("--max-time", type=click.FloatRange(0), metavar="S", help="Stop after S seconds."),
    click.option(
        "--max-execs", type=click.IntRange(1, 2**63), metavar="N", help="Stop after N runs."
    ),
    click.option(
        "--stop-on-crash", is_flag=True, help="Stop, with status 1, at a crash, abort or deadlock."
    ),
    click.option("--verify", is_flag=True, help="Run each finding natively, in a sandbox."),
    click.option("--seed", type=int, default=0, metavar="N", help="The random seed; 0 picks one."),
    click.option(
        "--timeout",
        type=_positive,
        metavar="MS",
        help="Processor time for one run.  [default: calibrated]",
    ),
    click.option(
        "--depth",
        type=_positive,
        default=8,
        metavar="N",
        help="The most messages that one run changes.  [default: 8]",
    ),
    click.option("--only", multiple=True, metavar="GLOB", help="Mutate only these sources."),
    click.option("--ignore", multiple=True, metavar="GLOB", help="Never mutate these sources."),
    click.option("--cover", multiple=True, metavar="GLOB", help="Count edges in these modules."),
    click.option(
        "--wait-for-coverage", is_flag=True, help="Instrument every module before the first run."
    ),
    click.option("--process", multiple=True, metavar="N|GLOB", help="Fuzz only these processes."),
    click.option(
        "--dict",
        "dictionaries",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="A dictionary, as for AFL or libFuzzer.",
    ),
    click.option(
        "--corpus",
        type=PATH,
        multiple=True,
        metavar="DIR",
        help="Seeds for the source that --only picks.",
    ),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1, 4096),
        default=1,
        metavar="N",
        help="Fuzz on N processors.",
    ),
    click.option(
        "--cluster", metavar="ADDRESS", help="Fuzz on the workers of this Dask scheduler."
    ),
    click.option("--faults", is_flag=True, help="Also make calls and allocations fail."),
    click.option("--args", is_flag=True, help="Also mutate the arguments."),
    click.option(
        "--detect",
        type=click.Choice(["uninit", "injection", "traversal", "all"]),
        multiple=True,
        help="Also find errors of this kind, which do not crash.",
    ),
    click.option("--mutator", type=PATH, metavar="LIB", help="A custom mutator, as for AFL++."),
    click.option("--blackbox", is_flag=True, help="Use no feedback."),
    click.option(
        "--snapshot",
        type=click.Choice(["restore", "fork"]),
        default="restore",
        help="Put memory back between runs, or fork for each.",
    ),
    click.option(
        "--save",
        is_flag=True,
        expose_value=False,
        help="Keep superseded queue entries, as is always done.",
    ),
    cpu_option,
)


def run_campaign(caller: Caller, out: Path, settings: dict[str, Any]) -> int:
    from envfuzz.campaign.options import FuzzOptions
    from envfuzz.campaign.preparing import fuzz
    from envfuzz.cli.console.status import display, summarise
    from envfuzz.integrations.cluster import fuzz_on_cluster

    address = settings.pop("cluster")
    on_cluster = partial(fuzz_on_cluster, caller, address)
    campaign = partial(fuzz, caller) if address is None else on_cluster
    signal.signal(signal.SIGINT, signal.default_int_handler)
    on_termination(signal.default_int_handler)
    try:
        with display(caller, out) as show:
            result = campaign(out, FuzzOptions(**settings), show)
    except KeyboardInterrupt:
        return 0
    summarise(out, result.stats)
    return int(result.stopped_on_crash)


@command()
@fuzz_options
def fuzz(caller: Caller, out: Path, **settings: Any) -> int:
    """Fuzz the recording, going on from what the folder holds.

    No port opens and no file is touched: the program runs against a model of the kernel.

    \b
    Example:
      env-fuzz fuzz --max-time 600 --only 'ip://*'
    """
    return run_campaign(caller, out, settings)
