"""Finding a field in which a peer says how many requests it has had, as an X server does."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.world.dialogues.framing import is_text
from envfuzz.world.dialogues.ids import Span

_HEADER = 16
_FIELDS = [(at, size) for size in (4, 2, 1) for at in range(0, _HEADER, size)]
_FIELDS += [(1, 4), (1, 2)]
_NUMBER = re.compile(rb"\d{1,9}")
_TEXT_FIELDS = 3
_SAMPLE = 24
KINDS = 1 << 16


class Counting(NamedTuple):
    format: int
    base: int
    places: list[Span | None]
    """In each frame that the peer sent. A few may have none."""
    counts: list[int]


def find_counter(
    requests: Sequence[bytes], replies: Sequence[bytes], asked: Sequence[int]
) -> Counting | None:
    """`asked` has the number of requests that were sent before each of the peer's frames."""
    for form, offset, size in _fields(replies[0]) if len(replies) > 1 else ():
        if _fit(form, offset, size, replies[:_SAMPLE], asked[:_SAMPLE]):
            counting = _fit(form, offset, size, replies, asked)
            if counting and not _could_be_data(counting, requests, replies):
                return counting
    return None


def _fields(first: bytes) -> Iterator[tuple[int, int, int]]:
    if is_text(first):
        yield from ((layout.NUMBER_DECIMAL, nth, 0) for nth in range(_TEXT_FIELDS))
        return
    for offset, size in _FIELDS:
        if offset + size <= len(first):
            yield layout.NUMBER_LITTLE_ENDIAN, offset, size
            yield layout.NUMBER_BIG_ENDIAN, offset, size


def _read(form: int, offset: int, size: int, frame: bytes) -> tuple[int, Span] | None:
    if form == layout.NUMBER_DECIMAL:
        number = next(itertools.islice(_NUMBER.finditer(frame, 0, 256), offset, None), None)
        return (int(number[0]), number.span()) if number else None
    field = frame[offset : offset + size]
    value = int.from_bytes(field, "big" if form == layout.NUMBER_BIG_ENDIAN else "little")
    return (value, (offset, offset + size)) if len(field) == size else None


def _fit(
    form: int, offset: int, size: int, replies: Sequence[bytes], asked: Sequence[int]
) -> Counting | None:
    values = [_read(form, offset, size, each) for each in replies]
    modulus = 1 << 8 * (size or 8)
    # The last frame before the next request is mostly about the latest one.
    latest = dict(zip(asked, values, strict=True))
    bases = Counter((value[0] - sent) % modulus for sent, value in latest.items() if value)
    base, votes = bases.most_common(1)[0] if bases else (0, 0)
    if [value and value[0] for value in values] == list(range(1, len(values) + 1)):
        base, votes = 0, len(latest)
    base -= modulus * (base == modulus - 1)
    if 2 * votes <= len(latest) or not -1 <= base < 1 << 31:
        return None
    counting, count = Counting(form, base, [], []), 0
    for value, sent in zip(values, asked, strict=True):
        told = sent - (sent + base - value[0]) % modulus if value else -1
        counting.places.append(value[1] if value and told >= count else None)
        counting.counts.append(count := max(count, told))
    distinct, is_usual = len(set(counting.counts) - {0}), base <= 0 and size != 1
    if counting.counts == list(range(1, len(replies) + 1)):
        is_sure = distinct >= (2 if is_usual else 3)
    else:
        is_sure = is_usual and distinct >= (3 if distinct == len(replies) else 6)
    return counting if is_sure and counting.places.count(None) <= len(replies) // 16 else None


def _could_be_data(counting: Counting, requests: Sequence[bytes], replies: Sequence[bytes]) -> bool:
    """If each request got one reply, 1, 2, 3 may just be the answers, unless others vary too."""
    if counting.counts != list(range(1, len(replies) + 1)):
        return False
    befores, afters = set(), set()
    for request, reply, place in zip(requests, replies, counting.places, strict=False):
        start, end = place or (0, 0)
        echoed = set(request) if counting.format != layout.NUMBER_DECIMAL else set()
        words = (word for word in re.findall(rb"\w+", reply[:start]) if word not in request)
        befores.add(bytes(b for b in reply[:start] if b not in echoed) if echoed else (*words,))
        afters.add(reply[end:])
    return len(afters) == 1 and len(befores) == 1


def owners(
    counts: Sequence[int], requests: Sequence[bytes], replies: Sequence[bytes], asked: Sequence[int]
) -> list[int | None]:
    """For each of the peer's frames the index of the request that it answers; None for an event.

    Replies are the frames that start as those do which the program most often waited for. Another
    frame is an error, and so a reply too, if such a request otherwise gets one.
    """
    if all(a < b for a, b in itertools.pairwise([0, *counts])) and len(set(asked)) == len(asked):
        return [count - 1 for count in counts]
    if list(counts) == list(range(1, len(counts) + 1)):
        return list(range(len(counts)))
    waited = Counter(
        reply[0] for reply, count, sent in zip(replies, counts, asked, strict=True) if count == sent
    )
    tag = waited.most_common(1)[0][0]
    answered = {count for reply, count in zip(replies, counts, strict=True) if reply[0] == tag}
    kinds = {requests[count - 1][:2] for count in answered if count}
    found: list[int | None] = []
    for reply, count in zip(replies, counts, strict=True):
        is_error = count and count not in answered and requests[count - 1][:2] in kinds
        answered |= {count} if is_error else set()
        found.append(count - 1 if count and (reply[0] == tag or is_error) else None)
    return found


def unanswered_kinds(requests: Sequence[bytes], answered: set[int], offset: int) -> bytes:
    """A bit for each two bytes at the offset. The second is often only padding or an argument."""
    seconds: dict[int, dict[int, bool]] = defaultdict(dict)
    # The last requests may only have been too late for their replies.
    for index, request in enumerate(requests[: max(answered) + 1]):
        first, second = request[offset : offset + 2].ljust(2, b"\0")
        seconds[first][second] = seconds[first].get(second, False) or index in answered
    bits = 0
    for first, seen in seconds.items():
        unanswered = [s for s in seen if not seen[s]] if any(seen.values()) else range(256)
        bits |= sum(1 << second for second in unanswered) << 256 * first
    return bits.to_bytes(KINDS // 8, "little")
