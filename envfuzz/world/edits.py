"""The differences between a recorded message and a changed one, as edits of bytes."""

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# difflib is exact enough but quadratic, so longer stretches are first cut where they agree.
_EXACT_LIMIT = 256
_AGREEMENT = 8
_SHORTEST_MATCH = 3


class Edit(NamedTuple):
    """The old bytes from `start` to `end` become `data`."""

    start: int
    end: int
    data: bytes

    @property
    def size(self) -> int:
        return max(self.end - self.start, len(self.data))


def apply(old: bytes, edits: Sequence[Edit]) -> bytes:
    ends = [0, *(edit.end for edit in edits)]
    pieces = (old[end : edit.start] + edit.data for end, edit in zip(ends, edits, strict=False))
    return b"".join(pieces) + old[ends[-1] :]


def changed_bytes(edits: Sequence[Edit]) -> int:
    return sum(edit.size for edit in edits)


def edits_between(old: bytes, new: bytes) -> list[Edit]:
    """In order. Few, but not always the fewest."""
    moving = list(_moving_edits(old, new))
    if len(moving) < 2 and changed_bytes(moving) == abs(len(old) - len(new)):
        return moving
    return min(edits_in_place(old, new), moving, key=changed_bytes)


def edits_in_place(old: bytes, new: bytes) -> list[Edit]:
    """Those that move no byte: only the end grows or shrinks."""
    edits, shorter, at = [], min(len(old), len(new)), 0
    while (start := at + _common_start(old, at, new, at)) < shorter:
        at = next((i for i in range(start, shorter) if old[i] == new[i]), shorter)
        edits.append(Edit(start, at, new[start:at]))
    return edits + [Edit(shorter, len(old), new[shorter:])] * (len(old) != len(new))


def _common_start(old: bytes, i: int, new: bytes, j: int) -> int:
    size, limit = 0, min(len(old) - i, len(new) - j)
    for step in (4096, 64, 1):
        while size + step <= limit and old.startswith(new[j + size : j + size + step], i + size):
            size += step
    return size


def _moving_edits(old: bytes, new: bytes) -> Iterator[Edit]:
    i = j = _common_start(old, 0, new, 0)
    tail = _common_start(old[i:][::-1], 0, new[j:][::-1], 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    while i < len(old) or j < len(new):
        is_short = max(len(old) - i, len(new) - j) <= _EXACT_LIMIT
        next_i, next_j = (len(old), len(new)) if is_short else _next_agreement(old, i, new, j)
        yield from _exact_edits(old[i:next_i], new[j:next_j], i)
        same = _common_start(old, next_i, new, next_j)
        i, j = next_i + same, next_j + same


def _next_agreement(old: bytes, i: int, new: bytes, j: int) -> tuple[int, int]:
    """The nearest places from which both have the same bytes again, or else their ends."""
    seen_old: dict[bytes, int] = {}
    seen_new: dict[bytes, int] = {}
    for step in range(max(len(old) - i, len(new) - j) - _AGREEMENT + 1):
        a, b = old[i + step : i + step + _AGREEMENT], new[j + step : j + step + _AGREEMENT]
        seen_old.setdefault(a, i + step)
        seen_new.setdefault(b, j + step)
        if len(b) == _AGREEMENT and b in seen_old:
            return i + step if a == b else seen_old[b], j + step
        if len(a) == _AGREEMENT and a in seen_new:
            return i + step, seen_new[a]
    return len(old), len(new)


def _exact_edits(old: bytes, new: bytes, offset: int) -> Iterator[Edit]:
    blocks = []
    if max(len(old), len(new)) <= _EXACT_LIMIT:
        found = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        blocks = [tuple(block) for block in found if block.size >= _SHORTEST_MATCH]
    i = j = 0
    for next_i, next_j, size in [*blocks, (len(old), len(new), 0)]:
        if next_i - i == next_j - j:
            for start, end, data in edits_in_place(old[i:next_i], new[j:next_j]):
                yield Edit(offset + i + start, offset + i + end, data)
        else:
            yield Edit(offset + i, offset + next_i, new[j:next_j])
        i, j = next_i + size, next_j + size
