"""Requests, replies and ids are made out in formats that the code knows nothing of."""

import itertools
import struct
import zlib

import pytest

from envfuzz.world.dialogues.ids import IdFinder, frames_of
from envfuzz.world.dialogues.pairing import Traffic, pair_stream

KEYS = [b"apple", b"fig", b"banana", b"kiwi", b"cherry"]
TYPED = b" ".join(KEYS) + b" a b c d e key11 key12 key13 key14 key15 11 12 13 14 15"


def crc(key):
    return zlib.crc32(key)


def with_length(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


# Each makes the nth request and its reply, and says where the first request has its id.
FORMATS = {
    "length, then id": (
        lambda k, n: (
            struct.pack(">II", len(k) + 4, n) + k,
            struct.pack(">II", len(k) + 4, n) + k.upper(),
        ),
        (4, 8),
    ),
    "fixed records": (
        lambda k, n: (struct.pack("<I8s", n, k), struct.pack("<I8sI", n, k, crc(k))),
        (0, 4),
    ),
    "modbus": (
        lambda k, n: (
            struct.pack(">HHHBBHH", n, 0, 6, 1, 3, crc(k) % 999, 1),
            struct.pack(">HHHBBBH", n, 0, 5, 1, 3, 2, crc(k) >> 16),
        ),
        (0, 2),
    ),
    "random id": (
        lambda k, n: (
            struct.pack("<HI", len(k), crc(b"%d" % n)) + k,
            struct.pack("<HII", 8, crc(b"%d" % n), crc(k)),
        ),
        (2, 6),
    ),
    "imap": (
        lambda k, n: (b"a%03d FETCH %s\r\n" % (n, k), b"* %s\r\na%03d OK\r\n" % (k, n)),
        (1, 4),
    ),
    "json-rpc": (
        lambda k, n: (
            with_length(b'{"id":%d,"k":"%s"}' % (n, k)),
            with_length(b'{"id":%d,"v":%d}' % (n, crc(k))),
        ),
        (28, 29),
    ),
    "values like the ids": (lambda k, n: (b"%d GET %s\n" % (n, k), b"%d %d\n" % (n, n)), (0, 1)),
    "resp": (
        lambda k, n: (
            b"*2\r\n$3\r\nGET\r\n$%d\r\n%s\r\n" % (len(k), k),
            b"$%d\r\n%s\r\n" % (len(k), k.upper()),
        ),
        None,
    ),
    "memcached": (lambda k, n: (b"get %s\r\n" % k, b"VALUE %s 0 1\r\nx\r\nEND\r\n" % k), None),
    "values that count up": (lambda k, n: (b"GET %s\n" % k, b"%s=%d\n" % (k, n)), None),
    "echoed argument": (lambda k, n: (b"SQUARE %d\n" % n, b"%d %d\n" % (n, n * n)), None),
    "keys that count up": (
        lambda k, n: (b"%s key1%d\n" % (k, n), b"key1%d %d\n" % (n, crc(k))),
        None,
    ),
    "key named id": (lambda k, n: (b"GET id=1%d\n" % n, b"id=1%d %s\n" % (n, k)), None),
    "letters that count up": (
        lambda k, n: (
            b"\0\3\1%c\0" % (96 + n),
            b"\0\7\1%c\0" % (96 + n) + struct.pack("I", crc(k)),
        ),
        None,
    ),
}


def traffic_of(requests, replies, ahead):
    """The program has sent so many more requests whenever it reads a reply."""
    writes, reads = (list(itertools.accumulate(map(len, each))) for each in (requests, replies))
    sent = [writes[min(n + ahead, len(writes) - 1)] for n in range(len(reads))]
    return Traffic(b"".join(requests), b"".join(replies), writes, reads, sent)


def paired(traffic):
    pairing = pair_stream(traffic, IdFinder(TYPED, b"", False))
    assert not pairing.counting
    return {
        traffic.sent[slice(*pairing.requests[said.request])]: traffic.received[slice(*said.span)]
        for said in pairing.said
    }


@pytest.mark.parametrize("name", FORMATS)
def test_pairs_and_id(name):
    make, place = FORMATS[name]
    requests, replies = zip(*map(make, KEYS, itertools.count(1)), strict=True)
    wanted = dict(zip(requests, replies, strict=True))
    for ahead in (0, 1, len(KEYS)):
        assert paired(traffic_of(requests, replies, ahead)) == wanted
    if place:
        assert paired(traffic_of(requests, replies[::-1], len(KEYS))) == wanted
    pairs = list(zip(frames_of(requests), frames_of(replies), strict=True))
    link = IdFinder(TYPED, b"", False).find(pairs)
    echo = link and link.echo(*pairs[0])
    assert (echo and echo.in_request) == place
    assert not echo or len(echo.in_reply) == 1
