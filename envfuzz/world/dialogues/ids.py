"""Finding the id that a client puts into each request, and that the reply echoes.

A reply also echoes keys and arguments, on which the rest of it depends. Taking one of those for an
id would give wrong replies, while missing an id only gives fewer. So in doubt a field is no id.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.world.dialogues.framing import ORDERS, is_text

Span = tuple[int, int]
"""A start and an end."""

_HEADER, _TEXT_HEADER = 32, 2048
_SAMPLE = 64
_MARKER = 4
_TOKEN = re.compile(rb"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{8,64}(?![\w-])|\d{1,20}")
_LABEL = re.compile(rb"[A-Za-z_-]{0,24}[^\w\n]{0,4}\Z")
_NAMES_AN_ID = re.compile(rb"(?:(?i:(?:\b|_)(?:.?id|c?seq|serial|tag|xid|nonce))|[a-z]I[dD])\W*\Z")
_COMMAND_FOLLOWS = re.compile(rb"\W{1,2}[A-Za-z]")
_WORD = re.compile(rb"\w+")
_LETTERS = re.compile(rb"[\w .\0-]*")
_NUMBER = re.compile(rb"\d{1,9}")
# What a datagram holds at least besides its id, if it starts with one as in DNS and CoAP.
_DATAGRAM_HEADER = 12


class Field(NamedTuple):
    """With a size it is binary, at an offset from the start or the end, or in a reply after the
    bytes of a label. In text it follows a label, or else is the nth token that could be an id."""

    offset: int = 0
    size: int = 0
    label: bytes | None = None

    def value(self, frame: "Frame") -> bytes | None:
        spans = frame.fields.get(self)
        return frame.data[slice(*spans[0])] if spans else None


class Frame:
    """A request or a reply, with the places at which it could have an id."""

    def __init__(self, data: bytes, text: bool) -> None:
        self.data = data
        self.fields = _text_fields(data) if text else _binary_fields(len(data))


def _text_fields(data: bytes) -> Mapping[Field, list[Span]]:
    fields = defaultdict(list)
    for index, token in enumerate(
        itertools.islice(_TOKEN.finditer(data, 0, _TEXT_HEADER), _SAMPLE)
    ):
        label = _LABEL.search(data[max(token.start() - 28, 0) : token.start()])
        assert label
        fields[Field(label=label[0])].append(token.span())
        fields[Field(index)].append(token.span())
    return fields


@functools.lru_cache(1024)
def _binary_fields(length: int) -> Mapping[Field, list[Span]]:
    starts = {Field(at, size): at for at in range(_HEADER) for size in (8, 4, 2, 1)}
    starts |= {Field(-size, size): length - size for size in (8, 4, 2)}
    return {f: [(at, at + f.size)] for f, at in starts.items() if 0 <= at <= length - f.size}


def frames_of(every: Sequence[bytes]) -> list[Frame]:
    text = all(map(is_text, every[:_SAMPLE]))
    return [Frame(data, text) for data in every]


class Echo(NamedTuple):
    in_request: Span
    in_reply: list[Span]
    form: int


class Link(NamedTuple):
    request: Field
    reply: Field

    def echo(self, request: Frame, reply: Frame) -> Echo | None:
        value = self.request.value(request)
        spans = [s for s in reply.fields.get(self.reply, ()) if reply.data[slice(*s)] == value]
        if value and (label := self.reply.label) and self.reply.size:
            at = reply.data.find(label + value) + len(label)
            spans = [(at, at + len(value))] * (at >= len(label))
        if not value or not spans:
            return None
        form = layout.ID_BYTES if self.request.size else layout.ID_WORD
        if not self.request.size and value.isdigit() and not _is_measured(reply.data, spans[0]):
            form = layout.ID_DIGITS
        return Echo(request.fields[self.request][0], spans, form)


def _is_measured(reply: bytes, span: Span) -> bool:
    """Whether a length in the reply would be wrong if the id had more digits."""
    return not is_text(reply) or any(
        len(reply) - span[0] <= int(each[0]) + 2 and int(each[0]) <= len(reply) - each.end()
        for each in _NUMBER.finditer(reply, 0, span[0])
    )


class IdFinder:
    def __init__(self, given: bytes, random: bytes, has_packets: bool) -> None:
        """`given` is what the user gave the program. A value that comes from there is data, and one
        that is among the `random` bytes that it has read is not."""
        self._random = random
        self._given, self._has_packets = given, has_packets
        self._words = set(_WORD.findall(given))

    def pair(self, requests: Sequence[Frame], replies: Sequence[Frame]) -> list[int] | None:
        """For each reply the index of its request, if ids tell."""
        for field in requests[0].fields if len(requests) > 1 and len(replies) > 1 else ():
            if not self._could_be_id(field, requests[:_SAMPLE]):
                continue
            index = {field.value(each): n for n, each in enumerate(requests)}
            index.pop(None, None)
            for other in replies[0].fields if len(index) == len(requests) else ():
                if all(other.value(each) in index for each in replies):
                    pairs = [index[other.value(each)] for each in replies]
                    if len(set(pairs)) >= max(len(requests) - 1, 0.75 * len(requests), 2):
                        return pairs
        return None

    def find(self, pairs: Sequence[tuple[Frame, Frame]]) -> Link | None:
        pairs = pairs[:_SAMPLE]
        found: list[tuple[int, tuple[object, ...], int, Link]] = []
        for link, count in Counter(link for pair in pairs for link in _links(*pair)).items():
            if 2 * count < len(pairs) or count < min(len(pairs), 2):
                continue
            own = [pair for pair in pairs if link.echo(*pair)]
            if self._is_id(link, own):
                found.append((-count, _doubts(link, own), len(found), link))
        return min(found)[-1] if found else None

    def _could_be_id(self, field: Field, requests: Sequence[Frame]) -> bool:
        values = [value for each in requests if (value := field.value(each))]
        return (
            len(set(values)) == len(requests)
            and not _is_length(field, requests)
            and (_is_named(field) or _steps(field, values) or self._is_random(field, values))
        )

    def _is_random(self, field: Field, values: Sequence[bytes]) -> bool:
        if field.size > 1 and all(v in self._random or v[::-1] in self._random for v in values):
            return len(self._random) < 16**field.size or len(values) > 1
        if all(value in self._given for value in values):
            return False
        if not field.size:
            return sum(map(len, values)) >= 4 * len(values) and len(set(values)) == len(values)
        columns = list(zip(*values, strict=True))
        return (
            field.size > 1
            and not self._is_given(values)
            and not all(_LETTERS.fullmatch(value) for value in values)
            and all(len(set(each)) > len(each) // 2 for each in columns)
            and all(2 * each.count(0) < len(each) + (len(each) > 1) for each in columns)
            and all(max(each) >= 0x10 for each in columns)
        )

    def _is_given(self, values: Sequence[bytes]) -> bool:
        """Whether the user has typed each of these binary numbers."""
        return any(
            all(b"%d" % int.from_bytes(value, order) in self._words for value in values)
            for order in ORDERS
        )

    def _is_id(self, link: Link, pairs: Sequence[tuple[Frame, Frame]]) -> bool:
        field, requests = link.request, [request for request, _ in pairs]
        values = [field.value(each) or b"" for each in requests]
        if self._has_packets and field == link.reply == Field(0, 2) and _leads_datagrams(pairs):
            return True
        is_typed = self._is_typed(field, requests)
        if _is_named(field):
            return not is_typed or (len(pairs) > 1 and _leaves_replies_alone(link, pairs, False))
        if len(set(values)) < len(values) or _is_length(field, requests):
            return False
        is_likely = not is_typed and (_steps(field, values) or self._is_random(field, values))
        if field.size:
            is_typed = self._is_given(values)
            if len(pairs) == 1:
                is_likely &= len(requests[0].data) > field.size and field.offset % field.size == 0
                is_likely &= not is_typed and field == link.reply and field.size > 1
        else:
            is_likely &= len(pairs) > 1 or len(values[0]) >= 8
            is_likely |= all(_leads_command(each.data, each.fields[field][0]) for each in requests)
        return is_likely and _leaves_replies_alone(link, pairs, may_have_state=not is_typed)

    def _is_typed(self, field: Field, requests: Sequence[Frame]) -> bool:
        """Whether it overlaps a word that the user has typed, like the 2 of key2, in each."""
        for request in requests:
            start, end = request.fields[field][0]
            words = _WORD.finditer(request.data, 0, end + _SAMPLE)
            if not any(w.start() < end and start < w.end() and w[0] in self._words for w in words):
                return False
        return True


def _leads_command(request: bytes, span: Span) -> bool:
    return span[0] < 2 and bool(_COMMAND_FOLLOWS.match(request, span[1]))


def _links(request: Frame, reply: Frame) -> Iterator[Link]:
    places = defaultdict(list)
    for field, spans in reply.fields.items():
        for value in {reply.data[slice(*each)] for each in spans}:
            places[value].append(field)
    for field in request.fields:
        value = field.value(request) or b""
        # Zeros are everywhere, so an id of 0 has to be where it was.
        others = places.get(value, [])
        yield from (Link(field, each) for each in others if any(value) or each == field)
        if field.size == 4 and any(value):
            found = re.finditer(re.escape(value), reply.data[:_TEXT_HEADER])
            markers = {reply.data[max(each.start() - _MARKER, 0) : each.start()] for each in found}
            yield from (
                Link(field, Field(size=4, label=each)) for each in sorted(markers) if any(each)
            )


def _doubts(link: Link, pairs: Sequence[tuple[Frame, Frame]]) -> tuple[object, ...]:
    """Orders fields that could be the id. Parts of an id, and an id with its neighbours, could."""
    field = link.request
    counts = _steps(field, [field.value(each) or b"" for each, _ in pairs])
    is_odd = bool(field.size and field.offset % field.size)
    places = link.reply.label is not None and field.size > 0, link.echo(*pairs[0]), field.offset < 0
    shape = (is_odd, -field.size) if counts else (-field.size, is_odd)
    return not _is_named(field), not counts, field != link.reply, shape, places


def _is_named(field: Field) -> bool:
    return bool(field.label and not field.size and _NAMES_AN_ID.search(field.label))


def _numbers(field: Field, values: Sequence[bytes]) -> list[list[int]]:
    """In each way that they can be read."""
    if field.size:
        return [[int.from_bytes(v, o) for v in values] for o in ORDERS if _is_whole(values, o)]
    return [list(map(int, values))] if all(map(bytes.isdigit, values)) else []


def _is_whole(values: Sequence[bytes], order: str) -> bool:
    """Whether the high bytes are those of a counter, and not of a field next to one."""
    size = len(values[0])
    highs = {(value if order == "big" else value[::-1])[: size // 2] for value in values}
    high = min(highs)
    is_base = max(high, default=0) >= 0x10 and not high.isalpha()
    return size < 8 and len(highs) <= 2 and (not any(high) or is_base or size == 2)


def _is_length(field: Field, requests: Sequence[Frame]) -> bool:
    return (
        len(requests) > 1
        and any(
            len({len(each.data) - n for each, n in zip(requests, numbers, strict=True)}) == 1
            for numbers in _numbers(field, [field.value(each) or b"" for each in requests])
        )
        and not _leads_with_count(field, requests)
    )


def _leads_with_count(field: Field, requests: Sequence[Frame]) -> bool:
    """A count from 1 may grow with the size by chance."""
    return any(each[0] <= 1 for each in _numbers(field, [field.value(requests[0]) or b""]))


def _steps(field: Field, values: Sequence[bytes]) -> bool:
    """Whether they count up. A single one has to be the first."""
    for numbers in _numbers(field, values):
        steps = [b - a for a, b in itertools.pairwise(numbers)]
        is_weak = field.size == 1 and len(numbers) < 3 and numbers[0] > 1
        if numbers == [1] or (2 * steps.count(1) > len(steps) and not is_weak):
            return True
        # A step of 256 is one of 1 in a field that is read wrongly.
        if len(steps) > 1 and len(set(steps)) == 1 and 0 < steps[0] < 256:
            return True
    return False


def _leads_datagrams(pairs: Sequence[tuple[Frame, Frame]]) -> bool:
    return (
        all(
            len(request.data) > _DATAGRAM_HEADER and request.data[2:3] != reply.data[2:3]
            for request, reply in pairs
        )
        and len({request.data[:2] for request, _ in pairs}) > len(pairs) // 2
    )


def _without(data: bytes, spans: Sequence[Span]) -> tuple[bytes, ...]:
    edges = [0, *itertools.chain(*spans), len(data)]
    return tuple(data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _leaves_replies_alone(
    link: Link, pairs: Sequence[tuple[Frame, Frame]], may_have_state: bool
) -> bool:
    """Whether requests that differ only in this field get the same reply. With a peer that has
    state they need not, but something else has to tell requests apart."""
    replies = defaultdict(set)
    for request, reply in pairs:
        if echo := link.echo(request, reply):
            asked = _without(request.data, [echo.in_request])
            replies[asked].add(_without(reply.data, echo.in_reply))
    return all(len(each) == 1 for each in replies.values()) or (may_have_state and len(replies) > 1)
