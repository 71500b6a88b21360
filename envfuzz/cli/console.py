"""What every command shares: its options, its messages and its exit on failure."""

import functools
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log, printable

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
FAILURE = 125
# Shells complete these as paths. The commands say what is wrong with one, so click checks nothing.
PATH = click.Path(path_type=Path, readable=False)
WORD = click.Path(readable=False)

Function = Callable[..., Any]

_LABELS = {logging.WARNING: ("warning: ", "yellow"), logging.ERROR: ("error: ", "red")}


class _Console(logging.Handler):
    def __init__(self, forces_colour: bool) -> None:
        super().__init__()
        self._colour = True if forces_colour else False if os.environ.get("NO_COLOR") else None

    def emit(self, record: logging.LogRecord) -> None:
        label, colour = _LABELS.get(record.levelno, ("env-fuzz: ", "cyan"))
        text = "\n  ".join(map(printable, record.getMessage().split("\n  ")))
        click.echo(click.style(label, fg=colour, bold=True) + text, err=True, color=self._colour)


def options(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Several options as one decorator."""
    return lambda function: functools.reduce(lambda f, add: add(f), reversed(decorators), function)


def command(**settings: Any) -> Callable[[Function], click.Command]:
    """The function takes `out`, and returns the exit status."""

    def decorate(function: Function) -> click.Command:
        @click.command(context_settings=SETTINGS | settings)
        @click.option(
            "-o",
            "--out",
            type=PATH,
            default="out",
            metavar="DIR",
            help="The folder of the recording and the findings.  [default: out]",
        )
        @click.option("--tty", is_flag=True, help="Use colour even when stderr is not a terminal.")
        @functools.wraps(function)
        def guarded(tty: bool, **arguments: Any) -> None:
            log.handlers = [_Console(tty)]
            log.setLevel(logging.DEBUG if sys.stderr and sys.stderr.isatty() else logging.INFO)
            try:
                sys.exit(function(**arguments))
            except KeyboardInterrupt:
                sys.exit(130)
            except BrokenPipeError:
                os._exit(141)
            except EnvfuzzError as error:
                log.error(str(error))
            except MemoryError:
                log.error("there is not enough memory")
            except OSError as error:
                log.error(": ".join(str(each) for each in (error.filename, error.strerror) if each))
            sys.exit(FAILURE)

        return guarded

    return decorate


def _pin(context: click.Context, parameter: click.Parameter, cpu: int | None) -> None:
    if cpu is None:
        return
    allowed = sorted(os.sched_getaffinity(0))
    if cpu not in allowed:
        raise click.BadParameter(f"the processors here are {', '.join(map(str, allowed))}")
    os.sched_setaffinity(0, [cpu])


cpu_option = click.option(
    "--cpu", type=int, metavar="N", callback=_pin, expose_value=False, help="Run on this processor."
)
