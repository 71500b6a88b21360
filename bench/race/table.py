"""The stored trials as a table and as a plot."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.race.programs import PROGRAMS
from bench.race.trials import MOMENTS, Result

FUZZERS = {"ours": "env-fuzz", "afl": "AFL++"}
_COLOURS = {"ours": "#1565c0", "afl": "#e65100"}
_WIDTH, _HEIGHT, _MARGIN, _COLUMNS = 220, 130, 50, 3

Results = dict[str, dict[str, list[Result]]]


def load(folder: Path) -> Results:
    """The programs on which both have run."""

    def trials(name: str, fuzzer: str) -> list[Result]:
        return [json.loads(path.read_text()) for path in folder.glob(f"{name}-{fuzzer}-*.json")]

    every = {name: {fuzzer: trials(name, fuzzer) for fuzzer in FUZZERS} for name in PROGRAMS}
    return {name: both for name, both in every.items() if all(both.values())}


def table(results: Results, seconds: int) -> Iterator[str]:
    yield "| Program | Trials | The seed | env-fuzz | AFL++ | Ratio | Runs a second |"
    yield "|---" * 7 + "|"
    ratios = []
    for name, both in results.items():
        ends = [[each["branches"][-1] for each in trials] for trials in both.values()]
        ours, theirs = (statistics.median(each) for each in ends)
        ratios.append(ours / theirs)
        rates = (statistics.median(t["runs"] for t in each) / seconds for each in both.values())
        cells = [name, str(min(map(len, ends))), f"{both['ours'][0]['branches'][0]:,}"]
        cells += (f"{statistics.median(e):,.0f} ({min(e):,}–{max(e):,})" for e in ends)  # noqa: RUF001
        cells += [f"{ratios[-1]:.2f}", " and ".join(f"{rate:,.0f}" for rate in rates)]
        yield f"| {' | '.join(cells)} |"
    yield f"| Geometric mean | | | | | {statistics.geometric_mean(ratios):.2f} | |"


def _panel(name: str, both: dict[str, list[Result]], seconds: int) -> Iterator[str]:
    most = max(each["branches"][-1] for trials in both.values() for each in trials)
    yield f'<path d="M0 0V{_HEIGHT}H{_WIDTH}" fill="none" stroke="gray"/>'
    yield f'<text y="-8" font-weight="bold">{name}</text>'
    yield f'<g text-anchor="end"><text x="-4" y="8">{most}</text>'
    yield f'<text x="-4" y="{_HEIGHT}">0</text>'
    yield f'<text x="{_WIDTH}" y="{_HEIGHT + 14}">{seconds} s</text></g>'
    for row, (fuzzer, trials) in enumerate(both.items()):
        columns = list(zip(*(each["branches"] for each in trials), strict=True))
        low, middle, high = (
            [
                f"{moment * _WIDTH:.0f},{_HEIGHT * (1 - pick(column) / most):.0f}"
                for moment, column in zip(MOMENTS, columns, strict=True)
            ]
            for pick in (min, statistics.median, max)
        )
        colour = _COLOURS[fuzzer]
        yield f'<polygon points="{" ".join(low + high[::-1])}" fill="{colour}" opacity="0.2"/>'
        yield f'<polyline points="{" ".join(middle)}" fill="none" stroke="{colour}"/>'
        place = f'x="{_WIDTH - 55}" y="{_HEIGHT - 20 + 14 * row}"'
        yield f'<text {place} fill="{colour}">{FUZZERS[fuzzer]}</text>'


def plot(results: Results, seconds: int) -> Iterator[str]:
    """The lines of an SVG file: the median, and the range as a band."""
    across, down = _WIDTH + _MARGIN + 10, _HEIGHT + _MARGIN
    size = f'width="{_COLUMNS * across}" height="{-(-len(results) // _COLUMNS) * down}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    yield f'<rect {size} fill="white"/>'
    for number, (name, both) in enumerate(results.items()):
        row, column = divmod(number, _COLUMNS)
        yield f'<g transform="translate({column * across + _MARGIN} {row * down + _MARGIN // 2})">'
        yield from _panel(name, both, seconds)
        yield "</g>"
    yield "</svg>"
