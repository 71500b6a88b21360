"""`instrument`."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.cli.console import PATH, WORD, command
from envfuzz.messages import printable


def _print_include_dir(context: click.Context, parameter: click.Parameter, is_given: bool) -> None:
    if is_given:
        from envfuzz.instrument.copies import HOOK_INCLUDE_DIR

        click.echo(HOOK_INCLUDE_DIR)
        context.exit()


@contextlib.contextmanager
def _progress_bars() -> Iterator[Callable[[Path, float], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    # With no thread of its own, since the rewriters are forked.
    bars = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
    tasks: dict[Path, TaskID] = {}

    def show(output: Path, fraction: float) -> None:
        if output not in tasks:
            tasks[output] = bars.add_task(escape(printable(str(output))), total=1)
        bars.update(tasks[output], completed=fraction, visible=fraction < 1, refresh=True)

    with bars:
        yield show


@command()
@click.option(
    "--lib", type=PATH, default="lib", metavar="DIR", help="Where libraries go.  [default: lib]"
)
@click.option("--no-coverage", is_flag=True, help="Add no edge counters.")
@click.option(
    "--include-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_include_dir,
    help="Print the folder of envfuzz_hook.h, and exit.",
)
@click.argument("binaries", nargs=-1, required=True, type=WORD, metavar="BINARY...")
def instrument(
    caller: Caller, binaries: tuple[str, ...], lib: Path, no_coverage: bool, out: Path
) -> int:
    """Add edge counters to programs and libraries, and patch libc.

    A program becomes ./NAME.rr and a library lib/SONAME. With the libc in lib/, ENVFUZZ_MODE may be
    trace, record or replay, and ENVFUZZ_HOOK may name a hook of your own.

    \b
    Example:
      env-fuzz instrument jq libjq.so.1
      LD_LIBRARY_PATH=lib/ ENVFUZZ_MODE=trace ./jq.rr . data.json
    """
    from envfuzz.instrument.copies import InstrumentOptions, instrument

    with _progress_bars() as progress:
        instrument(
            caller,
            binaries,
            InstrumentOptions(lib=lib, coverage=not no_coverage, progress=progress),
        )
    return 0
