"""The coordinates and labels of the chart of coverage over time."""

import itertools
import math
import re
from collections.abc import Sequence

from envfuzz.messages import counted, duration
from envfuzz.store.timeline import Moment

_MOST_TICKS = 6
_TIME_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, *(60 * n for n in (1, 2, 5, 10, 15, 30)))
_HOUR, _DAY = 3600, 86400


def _round_step(span: float) -> int:
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return int(next(step for step in steps if span <= step * _MOST_TICKS))


def _time_step(span: float) -> float:
    steps = (*_TIME_STEPS, *(_HOUR * n for n in (1, 2, 3, 6, 12)))
    return next((s for s in steps if span <= s * _MOST_TICKS), _DAY * _round_step(span / _DAY))


def _time_label(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 60 else re.sub(r" 00 \w+$", "", duration(seconds))


class Chart:
    width, height = 960, 260
    left, right, top, bottom = 62, width - 44, 14, height - 28

    def __init__(self, moments: Sequence[Moment]) -> None:
        span, most = max(moments[-1].seconds, 0.1), max(1, *(each.edges for each in moments))
        step, time_step = _round_step(most), _time_step(span)
        highest = math.ceil(most / step) * step

        def x(seconds: float) -> float:
            return round(self.left + (self.right - self.left) * seconds / span, 1)

        def y(edges: float) -> float:
            return round(self.bottom - (self.bottom - self.top) * edges / highest, 1)

        self.rows = [(y(edges), f"{edges:,}") for edges in range(0, highest + 1, step)]
        ticks = (round(n * time_step, 1) for n in range(int(span / time_step) + 1))
        self.columns = [(x(seconds), _time_label(seconds)) for seconds in ticks]
        from_origin = [Moment(0, 0, 0, 0, 0), *moments]
        drawn = moments if len(moments) > 1 else from_origin
        self.line = "M" + "L".join(f"{x(each.seconds)} {y(each.edges)}" for each in drawn)
        self.area = f"{self.line}V{y(0)}H{x(drawn[0].seconds)}Z"
        self.marks = [
            (x(at.seconds), y(at.edges), f"{counted(new, 'new finding')} at {duration(at.seconds)}")
            for before, at in itertools.pairwise(from_origin)
            if (new := at.findings - before.findings) > 0
        ]
        self.summary = f"{counted(moments[-1].edges, 'edge')} after {duration(span)}"
