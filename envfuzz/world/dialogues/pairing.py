"""Pairing the requests of one connection with its replies."""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from envfuzz.world.dialogues.counters import Counting, find_counter, owners, unanswered_kinds
from envfuzz.world.dialogues.framing import Framing, Rule, framings, is_text
from envfuzz.world.dialogues.ids import Frame, IdFinder, Span, frames_of

# So many turns may be framed otherwise than the rest.
_HANDSHAKE_LIMIT = 4
_FRAMINGS_TRIED, _FRAMES_TRIED = 24, 20_000
_ID_FRAME_LIMIT = 4096
_FEW = 3
_HEAD, _SAMPLE = 8, 32


@dataclass
class Traffic:
    sent: bytes
    received: bytes
    write_ends: list[int]
    read_ends: list[int]
    sent_before: list[int]
    """For each read, how many bytes had been sent."""

    def sent_by(self, end: int) -> int:
        """How many bytes had been sent when so many had been received."""
        return self.sent_before[bisect.bisect_left(self.read_ends, end)]

    @property
    def turns(self) -> list[tuple[int, int]]:
        """How much had been sent and received each time that the program began to send."""
        ends = dict(zip(self.sent_before, self.read_ends, strict=True))
        return list(({0: 0} | ends | {len(self.sent): len(self.received)}).items())


@dataclass
class Said:
    """A frame that the peer sent."""

    span: Span
    request: int | None
    """None if it came unasked."""
    count: int = 0
    counter: Span | None = None
    """Within the frame."""


@dataclass
class Pairing:
    requests: list[Span] = field(default_factory=list)
    said: list[Said] = field(default_factory=list)
    counts: dict[int, int] = field(default_factory=dict)
    """The rest is for a peer that counts requests. This is each one's number, by its index."""
    counted_ends: Sequence[int] = ()
    """Of all that it counts, those that get no reply too."""
    counting: Counting | None = None
    rule: Rule = field(default_factory=Rule)
    kind_offset: int = 0
    unanswered: bytes = b""


def by_turns(turns: Sequence[tuple[int, int]]) -> Pairing:
    """All that the program sends before it reads is one request, and all that follows its reply."""
    pairing = Pairing(said=[Said((0, turns[0][1]), None)] * bool(turns[0][1]))
    for index, (start, end) in enumerate(itertools.pairwise(turns)):
        pairing.requests.append((start[0], end[0]))
        pairing.said += [Said((start[1], end[1]), index)] * (start[1] < end[1])
    return pairing


def pair_datagrams(traffic: Traffic, finder: IdFinder) -> Pairing:
    requests, replies = _spans(0, traffic.write_ends), _spans(0, traffic.read_ends)
    asked = [bisect.bisect(traffic.write_ends, each) for each in traffic.sent_before]
    found = _by_id(
        finder, _frames(traffic.sent, requests), _frames(traffic.received, replies), asked
    )
    return Pairing(requests, list(map(Said, replies, found or _by_position(asked))))


def _by_position(asked: Sequence[int]) -> Iterator[int | None]:
    """One for one if all were answered. Otherwise what comes answers the latest requests."""
    if asked and asked[-1] == len(asked) and all(n < sent for n, sent in enumerate(asked)):
        yield from range(len(asked))
        return
    previous = 0
    for sent, same in itertools.groupby(asked):
        count = len(list(same))
        if sent - previous >= count:
            yield from range(sent - count, sent)
        else:
            yield from [sent - 1 if sent else None] * count
        previous = sent


def pair_stream(traffic: Traffic, finder: IdFinder) -> Pairing:
    """Finer than by turns where requests were sent without waiting, if that can be made out."""
    turns, in_order = traffic.turns, None
    for skipped in range(min(_HANDSHAKE_LIMIT, len(turns) - 2) + 1):
        cuts = sorted(_cuts(traffic, turns, skipped), key=lambda cut: cut.merit, reverse=True)
        if cuts and cuts[0].requests.is_as_called and not cuts[0].requests.is_text:
            # Among a few long frames some field always looks like an id.
            cuts = [c for c in cuts if c.requests.is_as_called or len(c.requests.spans) > _FEW]
        # Every other id counts up too, so the finest cut is the true one.
        finest = sorted(cuts, key=lambda cut: len(cut.replies.spans), reverse=True)
        if found := next(filter(None, (cut.by_id(finder) for cut in finest)), None):
            return found
        for cut in cuts:
            if found := cut.by_counter():
                return found
            if cut.fits_in_order() and len(cut.requests.spans) > 1:
                in_order = in_order or cut.in_order()
                break
        if in_order and len(turns) - skipped > _HANDSHAKE_LIMIT:
            break
    return in_order or by_turns(turns)


def _spans(start: int, ends: Sequence[int]) -> list[Span]:
    return list(itertools.pairwise([start, *ends]))


def _frames(data: bytes, spans: Sequence[Span]) -> list[Frame]:
    return frames_of([data[start:end] for start, end in spans[:_ID_FRAME_LIMIT]])


def _by_id(
    finder: IdFinder, requests: Sequence[Frame], replies: Sequence[Frame], asked: Sequence[int]
) -> list[int] | None:
    pairs = finder.pair(requests, replies) if len(replies) == len(asked) else None
    is_causal = pairs and all(index < sent for index, sent in zip(pairs, asked, strict=True))
    return pairs if is_causal else None


class _Side:
    """One direction, framed in one way."""

    def __init__(self, data: bytes, start: int, framing: Framing, calls: Sequence[int]) -> None:
        """`calls` has where each read or write ended."""
        self._data, self.framing, self.spans = data, framing, _spans(start, framing.ends)
        self.is_text = is_text(data[start : start + 256])
        self.is_as_called = len(self.spans) > 1 and framing.ends == [e for e in calls if e > start]

    @functools.cached_property
    def contents(self) -> list[bytes]:
        return [self._data[start:end] for start, end in self.spans]

    @functools.cached_property
    def frames(self) -> list[Frame]:
        return frames_of(self.contents)

    @functools.cached_property
    def likeness(self) -> float:
        """How much more alike the starts of its frames are than other places, from 0 to 1."""
        heads = [self._data[start : min(end, start + _HEAD)] for start, end in self.spans[:_SAMPLE]]
        pairs = [pair for a, b in itertools.pairwise(heads) for pair in zip(a, b, strict=False)]
        same = sum(1 if a == b else 0.5 * (abs(a - b) < 8 and 0 not in (a, b)) for a, b in pairs)
        return same / len(pairs) if pairs else 0


@dataclass
class _Cut:
    """A way to frame both directions, after a handshake."""

    traffic: Traffic
    handshake: Sequence[tuple[int, int]]
    requests: _Side
    replies: _Side

    @functools.cached_property
    def asked(self) -> list[int]:
        ends = self.requests.framing.ends
        return [bisect.bisect(ends, self.traffic.sent_by(end)) for _, end in self.replies.spans]

    def _pairing(self, found: Sequence[int | None]) -> Pairing:
        pairing = by_turns(self.handshake)
        first = len(pairing.requests)
        pairing.requests += self.requests.spans
        for span, index in zip(self.replies.spans, found, strict=True):
            pairing.said.append(Said(span, None if index is None else first + index))
        return pairing

    def by_id(self, finder: IdFinder) -> Pairing | None:
        requests, replies = len(self.requests.spans), len(self.replies.spans)
        if not requests - 1 <= replies <= min(requests, _ID_FRAME_LIMIT):
            return None
        rule = self.requests.framing.rule
        is_plain = self.requests.is_text or self.requests.is_as_called or requests > _FEW
        if not is_plain and not (rule and (rule.size or self.requests.likeness > 0.5)):
            return None
        pairs = _by_id(finder, self.requests.frames, self.replies.frames, self.asked)
        return self._pairing(pairs) if pairs else None

    def by_counter(self) -> Pairing | None:
        rule, requests, replies = self.requests.framing.rule, self.requests, self.replies
        counting = rule and find_counter(requests.contents, replies.contents, self.asked)
        if not rule or not counting:
            return None
        found = owners(counting.counts, requests.contents, replies.contents, self.asked)
        if not (answered := {each for each in found if each is not None}):
            return None
        pairing = by_turns(self.handshake)
        places = {
            index: place for place, index in enumerate(sorted(answered), len(pairing.requests))
        }
        pairing.requests += [requests.spans[index] for index in places]
        pairing.counts = {place: index + 1 for index, place in places.items()}
        for span, index, count, counter in zip(
            replies.spans, found, counting.counts, counting.places, strict=True
        ):
            pairing.said.append(
                Said(span, None if index is None else places[index], count, counter)
            )
        pairing.counting, pairing.rule, pairing.counted_ends = counting, rule, requests.framing.ends
        pairing.kind_offset = 0 if rule.offset else rule.size
        pairing.unanswered = unanswered_kinds(requests.contents, answered, pairing.kind_offset)
        return pairing

    def fits_in_order(self) -> bool:
        """Whether the nth reply could be that of the nth request. A last one may have none."""
        count, requests = len(self.replies.spans), self.requests
        rule = requests.framing.rule
        # Some size divides any two runs of bytes, and any byte may look like a length.
        is_more_than_chance = (
            requests.is_text
            or requests.is_as_called
            or len(set(self.asked)) == count == len(requests.spans)
            or bool(rule and rule.size > 1 and all(rule.is_prefix(e) for e in requests.contents))
        )
        return (
            is_more_than_chance
            and self.asked[-1] == count >= len(requests.spans) - 1
            and all(index < sent for index, sent in enumerate(self.asked))
        )

    @property
    def merit(self) -> tuple[float, ...]:
        requests, replies = self.requests, self.replies
        count = min(len(requests.spans), len(replies.spans))
        if requests.is_text:
            return count, replies.is_as_called
        # Frames that hold two true ones each are as alike as those, but there are fewer.
        likeness = (requests.likeness + replies.likeness) * (1 - 0.25 / count)
        return requests.is_as_called + replies.is_as_called, likeness

    def in_order(self) -> Pairing:
        return self._pairing(range(len(self.replies.spans)))


def _cuts(traffic: Traffic, turns: Sequence[tuple[int, int]], skipped: int) -> Iterator[_Cut]:
    sent, received = turns[skipped]
    sides = []
    for data, start, pauses, calls in (
        (traffic.sent, sent, [turn[0] for turn in turns], traffic.write_ends),
        (
            traffic.received,
            received,
            list(dict.fromkeys(turn[1] for turn in turns)),
            traffic.read_ends,
        ),
    ):
        found = [_Side(data, start, each, calls) for each in framings(data, start, pauses)]
        found.sort(key=lambda side: (side.is_as_called, side.likeness), reverse=True)
        totals = itertools.accumulate(len(side.spans) for side in found[:_FRAMINGS_TRIED])
        sides.append(found[: max(sum(each <= _FRAMES_TRIED for each in totals), 2)])
    for requests, replies in itertools.product(*sides):
        yield _Cut(traffic, turns[: skipped + 1], requests, replies)
