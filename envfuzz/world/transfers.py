"""The bytes that a recorded call moved through a descriptor."""

from collections.abc import Iterator
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.world.events import Event

READS = ("read", "readv", "pread64", "preadv", "preadv2", "recvfrom", "recvmsg", "recvmmsg")
WRITES = ("write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg")
_ADDRESS_ARGUMENT = 4


class Transfer(NamedTuple):
    offset: int
    """In the log."""
    size: int
    peer: bytes
    """The address that came with it, if any."""


def destination_key(address: bytes) -> bytes:
    """What a socket's address has in common with those that reach it: a port, or a path."""
    if address[:2] != b"\1\0":
        return address[2:4]
    return address[2:].split(b"\0")[0] or address[2:]


def transfers(event: Event, name: str) -> Iterator[Transfer]:
    """Of a successful call among READS and WRITES: one, or one for each of its messages."""
    count = event.result if name.endswith("mmsg") else 1
    data, peers = [(0, 0)] * count, [b""] * count
    for part in event.parts():
        if part.shape == layout.SHAPE_MESSAGE_NAME or part.argument == _ADDRESS_ARGUMENT:
            peers[part.index] = event.read(part)
        elif part.argument == 1 and part.shape <= layout.SHAPE_MESSAGE_DATA:
            data[part.index] = part.offset, part.size
    return (Transfer(*place, peer) for place, peer in zip(data, peers, strict=True))
