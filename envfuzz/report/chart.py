"""Coverage over time, as SVG."""

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from envfuzz.figures import counted, duration
from envfuzz.report.markup import tag

_ROW = re.compile(r"^(\d+\.\d+),(\d+),(\d+),(\d+),(\d+)\b.*\n", re.MULTILINE)
_WIDTH, _HEIGHT = 960, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 44, 14, 28
_MOST_TICKS = 6
_TIME_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, *(60 * n for n in (1, 2, 5, 10, 15, 30)))
_HOUR, _DAY = 3600, 86400


class Moment(NamedTuple):
    seconds: float
    execs: int
    edges: int
    queue: int
    findings: int


def read_timeline(path: Path) -> list[Moment]:
    """A row that a kill has cut short is left out."""
    text = path.read_text(errors="replace") if path.exists() else ""
    return [Moment(float(first), *map(int, rest)) for first, *rest in _ROW.findall(text)]


def _round_step(span: float) -> int:
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return int(next(step for step in steps if span <= step * _MOST_TICKS))


def _time_step(span: float) -> float:
    steps = (*_TIME_STEPS, *(_HOUR * n for n in (1, 2, 3, 6, 12)))
    return next((s for s in steps if span <= s * _MOST_TICKS), _DAY * _round_step(span / _DAY))


def _time_label(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 60 else re.sub(r" 00 \w+$", "", duration(seconds))


def chart(moments: Sequence[Moment]) -> Element:
    span, most = max(moments[-1].seconds, 0.1), max(1, *(each.edges for each in moments))
    step, time_step = _round_step(most), _time_step(span)
    top = math.ceil(most / step) * step

    def x(seconds: float) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - _RIGHT) * seconds / span, 1)

    def y(edges: float) -> float:
        return round(_HEIGHT - _BOTTOM - (_HEIGHT - _TOP - _BOTTOM) * edges / top, 1)

    parts = []
    for edges in range(0, top + 1, step):
        parts.append(tag("path.grid", d=f"M{x(0)} {y(edges)}H{x(span)}"))
        parts.append(tag("text", f"{edges:,}", x=_LEFT - 8, y=y(edges) + 4, text_anchor="end"))
    for seconds in (round(n * time_step, 1) for n in range(int(span / time_step) + 1)):
        label = _time_label(seconds)
        parts.append(tag("text", label, x=x(seconds), y=_HEIGHT - 8, text_anchor="middle"))
    line = "M" + "L".join(f"{x(each.seconds)} {y(each.edges)}" for each in moments)
    line = f"M{x(0)} {y(0)}L{line[1:]}" if len(moments) == 1 else line
    start = moments[0].seconds if len(moments) > 1 else 0
    parts.append(tag("path.area", d=f"{line}V{y(0)}H{x(start)}Z"))
    parts.append(tag("path.line", d=line))
    for before, after in itertools.pairwise([Moment(0, 0, 0, 0, 0), *moments]):
        if (new := after.findings - before.findings) > 0:
            title = tag("title", f"{counted(new, 'new finding')} at {duration(after.seconds)}")
            parts.append(tag("circle.found", title, cx=x(after.seconds), cy=y(after.edges), r=5))
    summary = f"{counted(moments[-1].edges, 'edge')} after {duration(span)}"
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=summary)
