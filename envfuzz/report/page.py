"""Putting the page together."""

import contextlib
import json
import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from envfuzz import __version__
from envfuzz.campaign.progress import STATS_VERSION
from envfuzz.campaign.symptoms import symptoms
from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.figures import amount, counted, duration, share
from envfuzz.out import Out, write_whole
from envfuzz.report.chart import Moment, chart, read_timeline
from envfuzz.report.findings import findings_section
from envfuzz.report.markup import Content, table, tag
from envfuzz.triage.entries import NOT_REPRODUCED, Describer, Finding
from envfuzz.triage.workbench import workbench

_START = b"<!DOCTYPE html>\n<!-- env-fuzz report -->\n"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_SOURCES_UNFOLDED = 12
_NUMBERS = {"execs", "seconds", "execs_per_sec", "edges", "queue", "stability", "timeouts"}
_NUMBERS |= {"inconclusive", "unconfirmed", "crashes", "aborts", "blackbox"}

_Stats = dict[str, Any]


def report(out: Path = Path("out"), to: Path | None = None) -> Path:
    """Returns the page's path: `to`, or report.html in `out`. Only a report is ever replaced."""
    path = to or out / "report.html"
    if path.exists() and not _is_report(path):
        raise EnvfuzzError(f"{path} exists, and is not a report: choose another name with --to")
    with workbench(out) as bench:
        stats, findings = _read_stats(Out(out).stats), Describer(bench).describe_all()
        command = bench.recording.manifest.command
    style = Element("style")
    style.text = Path(__file__).with_name("style.css").read_text()
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{Path(command[0]).name}: env-fuzz report"),
        tag("link", rel="icon", href="data:,"),
        style,
    )
    body = _body(command, stats, read_timeline(Out(out).timeline), findings, out)
    page = tag("html", head, tag("body", tag("main", *body)), lang="en")
    write_whole(path, _START + ElementTree.tostring(page, "unicode", method="html").encode())
    return path


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_START)) in (_START, b"")


def _read_stats(path: Path) -> _Stats:
    if not path.exists():
        return {}
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        stats = dict(json.loads(path.read_bytes()))
        if stats["version"] > STATS_VERSION:
            raise BadFileError(f"{path} is of version {stats['version']}: upgrade env-fuzz")
        efforts = [each[name] for each in stats["sources"].values() for name in ("execs", "finds")]
        numbers = [
            *efforts,
            *stats["inconclusive_by_syscall"].values(),
            *(stats[n] for n in _NUMBERS),
        ]
        if all(map(math.isfinite, numbers)):
            return stats
    raise BadFileError(f"{path} is damaged: fuzz again, or remove it")


def _body(
    command: list[str], stats: _Stats, moments: list[Moment], findings: list[Finding], out: Path
) -> Iterator[Content]:
    title = tag("h1", Path(command[0]).name)
    yield tag("header", tag("p.quiet", "env-fuzz report"), title, tag("code", shlex.join(command)))
    yield tag("div.tiles", *_tiles(stats, moments, findings))
    if not stats:
        yield tag("p.card.warning", "This recording has not been fuzzed yet: run env-fuzz fuzz.")
    for name, text in symptoms(stats).items() if stats else ():
        yield tag("p.card.warning", tag("strong", f"{name.capitalize()}: "), f"{text}.")
    if any(each.edges for each in moments):
        key = tag("span.key", "new finding") if moments[-1].findings else None
        yield tag("h2", "Coverage", tag("span.quiet", "edges over time"), key)
        yield tag("div.card.chart", chart(moments))
    yield tag("h2", "Findings")
    yield from findings_section(findings, out)
    if stats:
        yield tag("h2", "Input sources", tag("span.quiet", "in the latest campaign"))
        yield from _sources(stats, findings)
        yield tag("h2", "Runs", tag("span.quiet", "in the latest campaign"))
        yield _runs(stats)
    yield tag("footer.quiet", f"env-fuzz {__version__}")


def _tiles(stats: _Stats, moments: list[Moment], findings: Sequence[Finding]) -> Iterator[Element]:
    last = (
        moments[-1] if moments else Moment(stats.get("seconds", 0), stats.get("execs", 0), 0, 0, 0)
    )
    found = sum(each.kind != NOT_REPRODUCED for each in findings)
    yield tag("div.card" + ".alarm" * bool(found), tag("b", f"{found:,}"), "Findings")
    figures = {
        "Edges": amount(stats.get("edges", 0)),
        "Runs": amount(last.execs),
        "Runs a second": amount(stats.get("execs_per_sec", 0)),
        "Time": duration(last.seconds) if last.seconds >= 10 else f"{last.seconds:.1f} s",
        "Queue": amount(stats.get("queue", 0)),
    }
    yield from (tag("div.card", tag("b", value), name) for name, value in figures.items())


def _sources(stats: _Stats, findings: Sequence[Finding]) -> Iterator[Element]:
    rows: list[list[Content]] = []
    for name, effort in sorted(stats["sources"].items(), key=lambda each: -each[1]["execs"]):
        runs, percent = effort["execs"], 100 * effort["execs"] / max(stats["execs"], 1)
        found = sum(any(diff.source == name for diff in each.inputs) for each in findings)
        bar = tag("div.bar", tag("div", style=f"width: {percent:.1f}%"))
        figures = share(runs, stats["execs"]), amount(runs), amount(effort["finds"]), amount(found)
        rows.append([tag("code", name), bar, *figures])
    headings = ["Source", "Effort", "Share", "Runs", "New paths", "Findings"]
    yield table(headings, rows[:_SOURCES_UNFOLDED], range(2, 6))
    if rest := rows[_SOURCES_UNFOLDED:]:
        more = tag("summary.quiet", counted(len(rest), "more source"))
        yield tag("details.more", more, table(headings, rest, range(2, 6)))


def _runs(stats: _Stats) -> Element:
    calls = sorted(stats["inconclusive_by_syscall"].items(), key=lambda each: -each[1])
    named = ", ".join(f"{name} ({amount(count)})" for name, count in calls)
    rows: list[list[Content]] = [
        ["Stability", f"{stats['stability']:g}%", "Repeated runs that took the same path"],
        ["Timeouts", amount(stats["timeouts"]), "Runs that were cut short"],
        [
            "Inconclusive",
            amount(stats["inconclusive"]),
            "Runs with a call that the model could not answer" + f": {named}" * bool(named),
        ],
        ["Unconfirmed", amount(stats["unconfirmed"]), "Faults that a fresh process did not repeat"],
    ]
    return table(["Measure", "Value", "Meaning"], rows, range(1, 2))
