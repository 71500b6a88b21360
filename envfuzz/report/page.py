"""One self-contained HTML page of a campaign."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from envfuzz import __version__
from envfuzz.messages import amount, counted, duration, printable, share
from envfuzz.report.chart import Chart
from envfuzz.report.finding import NOT_REPRODUCED, Finding
from envfuzz.report.text import cause, remarks, summary
from envfuzz.report.warnings import warnings_for
from envfuzz.store.out import Out
from envfuzz.store.stats import Stats
from envfuzz.store.timeline import Moment, read_timeline


def render(
    out: Out, command: list[str], stats: Stats, findings: Sequence[Finding], coverage: object
) -> str:
    """Every value is escaped for HTML, and its control characters are spelt out."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
        trim_blocks=True,
    )
    functions = (amount, counted, share, cause, remarks, summary, os.path.basename)
    templates.globals |= {each.__name__: each for each in functions} | {"shell": shlex.join}
    moments = read_timeline(out.timeline)
    efforts = sorted(stats.get("sources", {}).items(), key=lambda each: -each[1]["execs"])
    changed = [{diff.source for diff in each.inputs} for each in findings]
    return templates.get_template("page.html").render(
        version=__version__,
        command=command,
        stats=stats,
        findings=findings,
        coverage=coverage,
        tiles=_tiles(stats, moments, findings),
        warnings=warnings_for(stats) if stats else {},
        chart=Chart(moments) if any(each.edges for each in moments) else None,
        sources=[(name, it, sum(name in each for each in changed)) for name, it in efforts],
        out_option=["--out", str(out.path)] * (out.path != Path("out")),
    )


def _tiles(stats: Stats, moments: list[Moment], findings: Sequence[Finding]) -> dict[str, str]:
    seconds, execs = (
        moments[-1][:2] if moments else (stats.get("seconds", 0), stats.get("execs", 0))
    )
    return {
        "Findings": f"{sum(each.kind != NOT_REPRODUCED for each in findings):,}",
        "Edges": amount(stats.get("edges", 0)),
        "Runs": amount(execs),
        "Runs a second": amount(stats.get("execs_per_sec", 0)),
        "Time": duration(seconds) if seconds >= 10 else f"{seconds:.1f} s",
        "Queue": amount(stats.get("queue", 0)),
    }
