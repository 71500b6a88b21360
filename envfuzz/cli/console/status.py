"""What `fuzz` shows while it runs, and when it ends."""

import contextlib
import json
import logging
import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.cli.console.history import History
from envfuzz.messages import counted, duration, listed, log, printable
from envfuzz.report.warnings import describe_rewrites, warnings_for
from envfuzz.store.out import Out
from envfuzz.store.stats import Stats
from envfuzz.store.verdicts import NOT_VERIFIED, stored_verdict

_STATUS_SECONDS = 5
_NOUNS = {"crashes": "crash", "aborts": "abort", "hangs": "hang", "slow": "slow run"}
_VERDICTS = {"confirmed": "confirmed", "not_reproduced": "not reproduced"}
_FILES_NAMED = 3
_PROCESSES_NAMED = 20


@contextlib.contextmanager
def display(caller: Caller, out: Path) -> Iterator[Callable[[Stats], None]]:
    """Yields the function to call with each new stats.json."""
    if not sys.stderr.isatty() or caller.environment.get("TERM") in ("dumb", "unknown"):
        yield _Lines().show
        return
    terminal = _Terminal(Out(out))
    log.handlers = [terminal]
    try:
        yield terminal.show
    finally:
        log.handlers = terminal.others
        terminal.finish()


def summarise(out: Path, stats: Stats) -> None:
    log.info(_line(stats))
    for name, text in warnings_for(stats).items():
        log.warning(f"{name}: {text}")
    if waiting := stats.get("instrumenting"):
        log.warning(
            f"the campaign ended while it was {describe_rewrites(waiting)}, so it had no coverage "
            "of that. Fuzz for longer, or give --wait-for-coverage"
        )
    others = defaultdict(list)
    for each in stats["left_alone"]:
        others[each["reason"]].append(f"process {each['process']} ({Path(each['program']).name})")
    for reason, names in others.items():
        log.info(f"left alone: {listed(names, _PROCESSES_NAMED)}: {reason}")
    if lacking := stats.get("lacking"):
        named = printable(listed(lacking, _FILES_NAMED))
        log.info(f"runs were inconclusive for want of {named}: record --include can add files")
    if disagreements := stats.get("disagreements"):
        calls = counted(disagreements, "recorded call")
        log.warning(f"the model disagrees with {calls}: env-fuzz replay --disagreements lists them")
    if stats["unconfirmed"]:
        faults = counted(stats["unconfirmed"], "fault")
        log.info(f"not saved: {faults} that did not happen again, or came from the emulation")
    steps = {"report": "one HTML page of the campaign", "fuzz": "goes on from here"}
    if findings := Out(out).all_findings():
        steps = {"triage": "each fault, with its backtrace and its input"} | steps
    if any(stored_verdict(Out(out), path) == NOT_VERIFIED for path in findings):
        steps = {"verify": "runs each finding natively, to see if it is real"} | steps
    where = "" if out == Path("out") else printable(f" --out {shlex.quote(str(out))}")
    lines = (
        f"env-fuzz {name + where:{len(where) + 6}}  # {purpose}" for name, purpose in steps.items()
    )
    log.info("\n  ".join(["what to run next:", *lines]))


def _line(stats: Stats) -> str:
    runs = f"{counted(stats['execs'], 'run')} ({stats['execs_per_sec']:,.0f}/s)"
    edges = [] if stats["blackbox"] else [counted(stats["edges"], "edge")]
    found = [counted(stats[name], noun) for name, noun in _NOUNS.items() if stats[name]]
    if verdicts := [f"{stats[name]:,} {word}" for name, word in _VERDICTS.items() if stats[name]]:
        found.append(f"natively {' and '.join(verdicts)}")
    return f"{duration(stats['seconds'])}: {', '.join([runs, *edges, *(found or ['no findings'])])}"


class _Lines:
    """For a pipe or a log file. Each warning comes once."""

    def __init__(self) -> None:
        self._due = _STATUS_SECONDS
        self._warned: set[str] = set()

    def show(self, stats: Stats) -> None:
        if stats["seconds"] < self._due:
            return
        self._due = (stats["seconds"] // _STATUS_SECONDS + 1) * _STATUS_SECONDS
        log.info(_line(stats))
        if waiting := stats.get("instrumenting"):
            log.info(describe_rewrites(waiting))
        for name, text in warnings_for(stats).items():
            if name not in self._warned:
                self._warned.add(name)
                log.warning(f"{name}: {text}")


class _Terminal(logging.Handler):
    """Keeps the screen below the messages, which may come from any thread.

    It draws in a thread of its own, where Ctrl-C cannot leave a frame half drawn.
    """

    def __init__(self, out: Out) -> None:
        from rich.console import Console, RenderableType
        from rich.live import Live

        super().__init__()
        self.others = log.handlers
        self._out, self._history = out, History(out.timeline)
        self._painter = ThreadPoolExecutor(1)
        self._live = Live(
            console=Console(stderr=True, force_terminal=True),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
            vertical_overflow="crop",
        )
        self._screen: RenderableType = ""
        self._command = ""
        with contextlib.suppress(OSError):
            self._command = os.fsdecode((out.path / "COMMAND.cmd").read_bytes()).strip()

    def show(self, stats: Stats) -> None:
        self._painter.submit(self._draw, stats).result()

    def emit(self, record: logging.LogRecord) -> None:
        self._painter.submit(self._say, record).result()

    def finish(self) -> None:
        """The screen stays, with the last figures."""
        with self._painter:
            self._painter.submit(self._draw_last).result()

    def _say(self, record: logging.LogRecord) -> None:
        self._live.update("", refresh=self._live.is_started)
        for handler in self.others:
            handler.handle(record)
        self._live.update(self._screen, refresh=self._live.is_started)

    def _draw(self, stats: Stats, is_last: bool = False) -> None:
        from envfuzz.cli.console.screen import Screen

        self._history.add(stats)
        self._live.start()
        self._screen = Screen(self._command, stats, self._history, is_last)
        self._live.update(self._screen, refresh=True)

    def _draw_last(self) -> None:
        if self._live.is_started:
            with contextlib.suppress(OSError, ValueError):
                self._draw(json.loads(self._out.stats.read_bytes()), is_last=True)
            self._live.stop()
