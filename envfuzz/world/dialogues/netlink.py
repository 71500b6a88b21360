"""Netlink's messages say which request they answer: netlink(7)."""

import bisect
import itertools
import struct
from collections.abc import Iterator

from envfuzz.engine import layout
from envfuzz.world.dialogues.ids import Echo, Span
from envfuzz.world.dialogues.pairing import Pairing, Said, Traffic

_HEADER = struct.Struct("<IHHII")
_SEQUENCE = 8, 12


def _sequence_numbers(data: bytes, start: int, end: int) -> Iterator[Span]:
    while start + _HEADER.size <= end:
        yield start + _SEQUENCE[0], start + _SEQUENCE[1]
        size = max(_HEADER.unpack_from(data, start)[0], _HEADER.size)
        start += size + -size % 4


def pair_netlink(traffic: Traffic) -> tuple[Pairing, dict[int, Echo]]:
    """The C library takes the time for a sequence number, so those differ in changed runs."""
    pairing, echoes = Pairing(list(itertools.pairwise([0, *traffic.write_ends]))), dict[int, Echo]()
    numbers = [traffic.sent[start:end][slice(*_SEQUENCE)] for start, end in pairing.requests]
    for span, sent in zip(
        itertools.pairwise([0, *traffic.read_ends]), traffic.sent_before, strict=True
    ):
        places = list(_sequence_numbers(traffic.received, *span))
        number = traffic.received[slice(*places[0])] if places else None
        asked = reversed(range(bisect.bisect(traffic.write_ends, sent)))
        index = next((each for each in asked if numbers[each] == number), None)
        pairing.said.append(Said(span, index))
        if index is not None:
            echo = echoes.setdefault(index, Echo(_SEQUENCE, [], layout.ID_BYTES))
            echo.in_reply.extend(
                each for each in places if traffic.received[slice(*each)] == number
            )
    return pairing, echoes
