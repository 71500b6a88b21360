"""What every command shares: its options, its messages and its exit on failure."""

import contextlib
import functools
import io
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from envfuzz.caller import shell_caller
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log, printable

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
FAILURE = 125
# Shells complete these as paths. The commands say what is wrong with one, so click checks nothing.
PATH = click.Path(path_type=Path, readable=False)
WORD = click.Path(readable=False)

Function = Callable[..., Any]

_LABELS = {logging.WARNING: ("warning: ", "yellow"), logging.ERROR: ("error: ", "red")}
_ULIMITS = {
    "-v": resource.RLIMIT_AS,
    "-d": resource.RLIMIT_DATA,
    "-f": resource.RLIMIT_FSIZE,
}


class _Terminated(BaseException):
    """Unwinds the command, so that it removes its temporary files."""


class _Console(logging.Handler):
    def __init__(self, colour: bool | None) -> None:
        super().__init__()
        self._colour = colour

    def emit(self, record: logging.LogRecord) -> None:
        label, colour = _LABELS.get(record.levelno, ("env-fuzz: ", "cyan"))
        text = "\n  ".join(map(printable, record.getMessage().split("\n  ")))
        # Work goes on, and is saved, when nobody reads its messages any more.
        with contextlib.suppress(OSError):
            label = click.style(label, fg=colour, bold=True)
            click.echo(label + text, err=True, color=self._colour)


def options(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Several options as one decorator."""
    return lambda function: functools.reduce(lambda f, add: add(f), reversed(decorators), function)


def command(**settings: Any) -> Callable[[Function], click.Command]:
    """The function takes `caller` and `out`, and returns the exit status."""

    def decorate(function: Function) -> click.Command:
        @click.command(context_settings=SETTINGS | settings)
        @click.option(
            "-o",
            "--out",
            type=PATH,
            multiple=True,
            callback=_only_one,
            metavar="DIR",
            help="The folder of the recording and the findings.  [default: out]",
        )
        @click.option("--tty", is_flag=True, help="Use colour even when stderr is not a terminal.")
        @functools.wraps(function)
        def guarded(tty: bool, **arguments: Any) -> None:
            _prepare_streams()
            caller, context = shell_caller(), click.get_current_context()
            context.color = True if tty else False if caller.environment.get("NO_COLOR") else None
            log.handlers = [_Console(context.color)]
            log.setLevel(logging.DEBUG if sys.stderr.isatty() else logging.INFO)
            on_termination(_terminate)
            _exit(_status_of(functools.partial(function, caller, **arguments)))

        return guarded

    return decorate


def _only_one(context: click.Context, parameter: click.Parameter, given: tuple[Path, ...]) -> Path:
    if len(set(given)) > 1:
        raise click.BadParameter(
            "a command works on one folder. record --add puts several recordings in one"
        )
    return given[0] if given else Path("out")


def _prepare_streams() -> None:
    """A closed stream's number is held, or one of our own files would take its place.

    The programs that we start still find it closed. Writing to a closed stdout is an error.
    """
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            held = os.open(os.devnull, os.O_RDONLY)
            setattr(sys, name, open(held, "w" if fd else "r", closefd=False))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def on_termination(handler: Callable[[int, Any], object]) -> None:
    """Under nohup, SIGHUP stays ignored."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _terminate(number: int, frame: object) -> NoReturn:
    raise _Terminated(number)


def _status_of(work: Callable[[], int]) -> int:
    try:
        status = work()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except _Terminated as terminated:
        return 128 + int(terminated.args[0])
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except EnvfuzzError as error:
        cause = str(error)
    except MemoryError:
        cause = "there is not enough memory"
    except OSError as error:
        cause = ": ".join(str(each) for each in (error.filename, error.strerror or error) if each)
    except (ImportError, RuntimeError, SystemError) as error:
        # This is how Python says that it could not map a library or start a thread.
        cause = f"{type(error).__name__}: {error}"
    limits = [name for name, kind in _ULIMITS.items() if resource.getrlimit(kind)[0] >= 0]
    log.error(cause + f" (note: ulimit {' and '.join(limits)} is set)" * bool(limits))
    return FAILURE


def _exit(status: int) -> NoReturn:
    """Python would flush a broken stream once more, and then change the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                stream.close()
    sys.exit(status)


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
