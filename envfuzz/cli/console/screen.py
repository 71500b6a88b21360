"""The live screen. All of it is `Text`, so no path of the subject's is ever taken for markup."""

import bisect
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.panel import Panel
from rich.text import Text

from envfuzz.cli.console.history import History
from envfuzz.messages import amount, duration, printable, share
from envfuzz.report.warnings import describe_rewrites, warnings_for

_WIDEST = 110
_BORDERS = 4
_CHART_ROWS = 5
_FEWEST_CHART_ROWS = 2
_MOST_SOURCES, _FEWEST_SOURCES = 12, 3
_BAR_WIDTH = 10
# With less room than this, the table keeps to its main columns.
_NARROW = 60
# The frame, the counters, the chart's axis, the table's head, two gaps and the last line.
_FIXED_ROWS = 11


@dataclass(frozen=True)
class _Glyphs:
    levels: str
    bar: str
    axis: str
    gap: str


_UNICODE = _Glyphs(" ▁▂▃▄▅▆▇█", "━", "│", "…")
_ASCII = _Glyphs(" ...:::##", "=", "|", "~")


@dataclass(frozen=True)
class Screen:
    """Fits itself to the terminal: warnings come first, then the sources, then the chart."""

    command: str
    stats: Mapping[str, Any]
    history: History
    is_last: bool = False
    """The summary follows, and has the warnings."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        glyphs = _ASCII if options.ascii_only else _UNICODE
        width = max(min(options.max_width, _WIDEST) - _BORDERS, 1)
        warnings = [] if self.is_last else self._warnings(width + _BORDERS)
        room = options.size.height - 1 - _FIXED_ROWS - len(warnings)
        wanted = min(len(self.stats["sources"]), _MOST_SOURCES)
        chart_rows = min(room - min(wanted, _FEWEST_SOURCES), _CHART_ROWS)
        lines = self._counters(width)
        if chart_rows >= _FEWEST_CHART_ROWS and self.stats["edges"]:
            lines += [Text(), *_chart(self.history, width, chart_rows, glyphs)]
            room -= chart_rows
        else:
            room += 2
        lines += [Text(), *_sources(self.stats["sources"], width, min(room, wanted), glyphs)]
        for line in lines:
            line.no_wrap, line.overflow = True, "crop"
        command = _shortened(printable(self.command), width - 12, glyphs, keeps_end=False)
        title = Text.assemble(("env-fuzz", "bold cyan"), "  ", (command, "bold"))
        yield Panel(
            Group(*lines),
            title=title,
            title_align="left",
            width=width + _BORDERS,
            border_style="cyan",
        )
        yield from warnings
        if not self.is_last:
            yield Text("Ctrl-C stops, and all that was found is kept.", "dim")

    def _warnings(self, width: int) -> list[Text]:
        waiting = self.stats.get("instrumenting")
        lines = [Text(describe_rewrites(waiting), "cyan", no_wrap=True)] if waiting else []
        for name, text in warnings_for(self.stats).items():
            first, *rest = textwrap.wrap(
                printable(f"{name}: {text}"), width, subsequent_indent="  ", break_on_hyphens=False
            )
            lines += [Text(line, "yellow") for line in (first, *rest)]
            lines[-1 - len(rest)].stylize("bold", 0, len(name) + 1)
        return lines

    def _counters(self, width: int) -> list[Text]:
        stats, history = self.stats, self.history
        speed = stats["execs_per_sec"] if self.is_last else history.speed
        pace = [
            ("time", duration(stats["seconds"]), ""),
            ("runs", amount(stats["execs"]), ""),
            ("speed", f"{amount(speed)}/s", ""),
            ("jobs", amount(stats["workers"]), ""),
        ]
        reach = [
            ("edges", "off" if stats["blackbox"] else amount(stats["edges"]), ""),
            ("queue", amount(stats["queue"]), ""),
            ("stability", f"{int(stats['stability'])}%", ""),
            ("last edge", _ago(history.edges.age(history.now)), ""),
        ]
        styles = {"crashes": "red", "aborts": "red", "hangs": "yellow"}
        found = [(name, amount(stats[name]), styles[name] * bool(stats[name])) for name in styles]
        found.append(("last one", _ago(history.findings.age(history.now)), ""))
        spare = max(width - 72, 0) // 3
        columns = [(pace, 9, 11 + spare), (reach, 11, 16 + spare), (found, 10, 0)]
        if width < _NARROW:
            columns = [([*pace[:3], reach[0]], 7, 12), (found, 9, 0)]
        lines = [Text() for _ in pace]
        for cells, label_width, value_width in columns:
            for line, (label, value, style) in zip(lines, cells, strict=True):
                line.append(label.ljust(label_width), "dim")
                line.append(f"{value} ".ljust(value_width), f"bold {style}")
        return lines


def _ago(seconds: float | None) -> str:
    return "none yet" if seconds is None else f"{duration(seconds)} ago"


def _chart(history: History, width: int, rows: int, glyphs: _Glyphs) -> list[Text]:
    """The axis starts at the fewest edges, since the unchanged run has most of them."""
    changes = history.edges.changes or [(0, 0)]
    low, high = min(value for _, value in changes), max(value for _, value in changes)
    margin = len(amount(high))
    columns, steps = max(width - margin - 2, 1), len(glyphs.levels) - 1
    moments = (history.now * ((column + 1) / columns) for column in range(columns))
    indexes = (bisect.bisect(changes, moment, key=lambda change: change[0]) for moment in moments)
    values = [changes[max(index - 1, 0)][1] for index in indexes]
    heights = [1 + (value - low) * (rows * steps - 1) // max(high - low, 1) for value in values]
    labels = {rows - 1: amount(high) if high > low else "", 0: amount(low)}
    lines = [
        Text.assemble(
            (f"{labels.get(row, ''):>{margin}} {glyphs.axis}", "dim"),
            ("".join(glyphs.levels[min(max(h - row * steps, 0), steps)] for h in heights), "green"),
        )
        for row in reversed(range(rows))
    ]
    end = duration(history.now)
    axis = f"{'':{margin + 2}}0{'edges over time':^{max(columns - 1 - len(end), 0)}}{end}"
    return [*lines, Text(axis, "dim")]


def _sources(
    sources: Mapping[str, Mapping[str, int]], width: int, rows: int, glyphs: _Glyphs
) -> list[Text]:
    """The busiest first. Those that do not fit share the last row."""
    ranked = sorted(sources.items(), key=lambda item: (-item[1]["execs"], item[0]))
    shown = [(printable(name), each["execs"], each["finds"]) for name, each in ranked]
    total, rows = sum(runs for _, runs, _ in shown), max(rows, 1)
    if len(shown) > rows:
        rest = shown[rows - 1 :]
        name = f"{len(rest):,} {'more' if rows > 1 else 'sources'}"
        shown[rows - 1 :] = [(name, sum(each[1] for each in rest), sum(each[2] for each in rest))]
    bar_width = _BAR_WIDTH + 1 if width >= _NARROW else 0
    name_width = max(width - bar_width - 23, 1)

    def line(name: str, runs: str, effort: str, bar: str, finds: str, style: str = "") -> Text:
        name = _shortened(name, name_width, glyphs, keeps_end=True)
        parts: Sequence[str | tuple[str, str]] = (
            f"{name}{'':{name_width - cell_len(name)}}{runs:>9}{effort:>7}",
            (f" {bar}".ljust(bar_width)[:bar_width], "cyan"),
            f"{finds:>7}",
        )
        return Text.assemble(*parts, style=style)

    lines = [line("source", "runs", "effort", "", "queued", "dim")]
    for name, runs, finds in shown:
        bar = glyphs.bar * round(_BAR_WIDTH * runs / max(total, 1))
        lines.append(line(name, amount(runs), share(runs, total), bar, amount(finds)))
    return lines


def _shortened(text: str, width: int, glyphs: _Glyphs, *, keeps_end: bool) -> str:
    if glyphs is _ASCII:
        text = text.encode("ascii", "backslashreplace").decode()
    if cell_len(text) <= width:
        return text
    width = max(width, 1)
    text = text[-width:] if keeps_end else text[:width]
    while cell_len(text) >= width:
        text = text[1:] if keeps_end else text[:-1]
    return glyphs.gap + text if keeps_end else text + glyphs.gap
