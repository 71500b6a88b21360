"""The ways in which one direction of a connection could be cut into requests or replies."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Order = Literal["little", "big"]
ORDERS: tuple[Order, Order] = ("little", "big")

_LENGTH_FIELDS = [(at, size) for size in (4, 2, 1) for at in range(0, 13, min(size, 2))]
_LENGTH_FIELDS += [(1, 4), (1, 2), (1, 1), (3, 1)]
_USUAL_BASES = (0, 4, 8, 12, 16)
_SMALLEST_RECORD, _LARGEST_RECORD = 4, 1024
_FRAME_LIMIT = 100_000
# No further rule is tried after so many frames.
_STEP_LIMIT = 60_000
_SAMPLE, _SAMPLED_FRAMES = 16, 256
# Fewer runs than this could not tell which frames have a length.
_RUNS_FOR_TAGS = 5
_TAG_SAMPLE = 2048
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x1f]|(?<![ -~]{3})\0")
_LINE = re.compile(rb"[^\n]*\n")
_ANNOUNCEMENT = re.compile(rb"(\d{1,9})\r?\n\Z")
_FIRST_WORD = re.compile(rb"[A-Za-z/.]+|\W")
_LONG_MARKER = 5


class Rule(NamedTuple):
    """As struct framing. With `tags`, only frames that start with one of those have a length."""

    base: int = 0
    offset: int = 0
    size: int = 0
    order: Order = "little"
    scale: int = 1
    tags: frozenset[int] | None = None

    def length(self, data: bytes, start: int) -> int:
        return int.from_bytes(
            data[start + self.offset : start + self.offset + self.size], self.order
        )

    def is_prefix(self, frame: bytes) -> bool:
        """Whether the frame has a length in its header, and a body that this counts."""
        return self.offset <= 4 and self.scale == 1 and self.length(frame, 0) > 1

    def frame_size(self, data: bytes, start: int) -> int:
        if self.tags is not None and data[start] not in self.tags:
            return self.base
        header = start + self.offset + self.size
        length = int.from_bytes(data[header - self.size : header], self.order)
        if not length and not self.base:
            length = int.from_bytes(data[header : header + 4], self.order)
        return self.base + self.scale * length


class Framing(NamedTuple):
    ends: list[int]
    rule: Rule | None = None
    """None if the runtime could not follow it."""


def is_text(data: bytes) -> bool:
    """Text may have strings that end with a NUL."""
    return not _BINARY.search(data, 0, 256)


def framings(data: bytes, start: int, pauses: Sequence[int]) -> list[Framing]:
    """Of the data from `start` on. A frame nearly always ends at each of the `pauses`."""
    pauses = [each for each in pauses if each > start]
    if not pauses:
        return []
    found: dict[tuple[int, ...], Framing] = {}
    if is_text(data[start : start + 256]):
        every = _text_framings(data, start)
    else:
        every = _binary_framings(data, start, pauses)
    for each in every:
        missed = len(set(pauses).difference(each.ends))
        if each.ends and each.ends[-1] == len(data) and missed <= len(pauses) // 8:
            found.setdefault(tuple(each.ends), each)
    return list(found.values())


def _text_framings(data: bytes, start: int) -> Iterator[Framing]:
    lines = list(itertools.islice(_LINE.finditer(data, start, data.rfind(b"\n") + 1), _FRAME_LIMIT))
    if data.endswith(b"\0"):
        yield Framing([each.end() for each in re.compile(b"\0").finditer(data, start)])
    if not lines:
        return
    if all(line[0].strip() for line in lines):
        yield Framing([line.end() for line in lines], Rule())
        yield Framing(list(_announced(data, start)))
    # Each ends as the last one does, as with an empty line or a dot.
    yield Framing([line.end() for line in lines if line[0] == lines[-1][0]])
    # Each starts as the first one does.
    if word := _FIRST_WORD.match(data, start):
        anchor = b"" if len(word[0]) >= _LONG_MARKER else rb"(?<=\n)"
        marker = re.compile(anchor + re.escape(word[0]))
        yield Framing([*(each.start() for each in marker.finditer(data, start + 1)), len(data)])


def _announced(data: bytes, start: int) -> Iterator[int]:
    """Lines, each with the line after it if it ends with the size of that."""
    for _ in range(_FRAME_LIMIT):
        if not (line := _LINE.match(data, start)):
            return
        start = line.end()
        if size := _ANNOUNCEMENT.search(line[0][-12:]):
            end = start + int(size[1])
            start = end + 2 if data.startswith(b"\r\n", end) else start
        yield start


def _binary_framings(data: bytes, start: int, pauses: Sequence[int]) -> Iterator[Framing]:
    runs = sorted(itertools.pairwise([start, *pauses]), key=lambda run: run[1] - run[0])
    sample = list({end - at: (at, end) for at, end in runs}.values())[:_SAMPLE]
    steps = 0
    for rule in _rules(data, runs):
        sizes: list[int] = []
        for at, end in sample:
            ends = _walk(data, rule, at, end, _SAMPLED_FRAMES)
            sizes += (b - a for a, b in itertools.pairwise([at, *ends]))
            if len(ends) < _SAMPLED_FRAMES and ends[-1:] != [end]:
                break
        else:
            # A length that is always the same is a guess that a fixed size makes as well.
            if not rule.size and len(data) - start <= rule.base * _FRAME_LIMIT:
                yield Framing(list(range(start + rule.base, len(data) + 1, rule.base)), rule)
            elif len(set(sizes)) > 1:
                ends = _walk_all(data, rule, start, pauses)
                steps += len(ends)
                yield Framing(ends, rule)
        if (steps := steps + len(sizes)) > _STEP_LIMIT:
            return


def _walk_all(data: bytes, rule: Rule, start: int, pauses: Sequence[int]) -> list[int]:
    """Gives up once it has lost its way."""
    ends, missed = [start], 0
    for index, pause in enumerate(pauses):
        ends += _walk(data, rule, ends[-1], pause, _FRAME_LIMIT - len(ends))
        missed += ends[-1] != pause
        if missed > 2 + index // 8:
            break
    return ends[1:]


def _walk(data: bytes, rule: Rule, at: int, end: int, limit: int) -> list[int]:
    ends: list[int] = []
    least = max(rule.offset + rule.size, 2)
    while at < end and len(ends) < limit and (size := rule.frame_size(data, at)) >= least:
        ends.append(at := at + size)
    return ends


def _rules(data: bytes, runs: Sequence[tuple[int, int]]) -> Iterator[Rule]:
    """`runs` are sorted by size. The shortest is likely to be one frame."""
    shortest, head = runs[0][1] - runs[0][0], data[runs[0][0] :][:32]
    common = math.gcd(*(end - at for at, end in runs))
    for size in range(min(common, _LARGEST_RECORD), _SMALLEST_RECORD - 1, -1):
        if common % size == 0:
            yield Rule(size)
    for (offset, size), order, scale in itertools.product(_LENGTH_FIELDS, ORDERS, (1, 4)):
        rule = Rule(0, offset, size, order, scale)
        if offset + size > shortest or (size == 1 and (order, scale) != ("little", 1)):
            continue
        if (rest := shortest - scale * rule.length(head, 0)) < 0:
            continue
        # The header may go on after the length, as with an id.
        headers = (offset + size + more for more in ((0, 1, 2, 4, 8) if size > 1 else (0,)))
        bases = dict.fromkeys([rest, *headers, *_USUAL_BASES])
        yield from (rule._replace(base=base) for base in bases if base <= min(rest, 64))
        if size > 1 and len(runs) >= _RUNS_FOR_TAGS and (tags := _tags(data, runs, rule, shortest)):
            yield rule._replace(base=shortest, tags=tags)


def _tags(data: bytes, runs: Sequence[tuple[int, int]], rule: Rule, base: int) -> frozenset[int]:
    """The first bytes after which the field holds a length that fits."""
    fits, is_exact = defaultdict(list), False
    for at, end in runs[:: len(runs) // _TAG_SAMPLE + 1]:
        size = base + rule.scale * rule.length(data[at : at + 32], 0)
        fits[data[at]].append(size <= end - at)
        is_exact |= base < size == end - at
    return frozenset(t for t, each in fits.items() if is_exact and sum(each) > 0.9 * len(each))
