"""Ethernet frames that carry made-up TCP connections and UDP datagrams."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

Endpoint = tuple[bytes, int]

_TCP, _UDP = 6, 17
_SYN, _PUSH, _ACK = 0x02, 0x08, 0x10
# What fits in an IP packet with its headers.
PAYLOAD_LIMIT = 65000
_V4_IN_V6 = bytes(10) + b"\xff\xff"


def frame(ether_type: int, payload: bytes) -> bytes:
    return bytes(12) + ether_type.to_bytes(2, "big") + payload


def _internet(source: bytes, target: bytes, protocol: int, payload: bytes) -> bytes:
    if len(source) == len(target) == 4:
        head = struct.pack(">BxH4xBB2x", 0x45, 20 + len(payload), 64, protocol)
        return frame(0x0800, head + source + target + payload)
    hosts = b"".join(_V4_IN_V6 * (len(host) == 4) + host for host in (source, target))
    return frame(0x86DD, struct.pack(">B3xHBB", 0x60, len(payload), protocol, 64) + hosts + payload)


def datagram(source: Endpoint, target: Endpoint, data: bytes) -> bytes:
    data = data[:PAYLOAD_LIMIT]
    head = struct.pack(">HHH2x", source[1], target[1], 8 + len(data))
    return _internet(source[0], target[0], _UDP, head + data)


@dataclass
class Connection:
    client: Endpoint
    server: Endpoint
    _sent: list[int] = field(default_factory=lambda: [0, 0])

    def send(self, from_server: bool, data: bytes) -> Iterator[bytes]:
        if not self._sent[0]:
            yield self._segment(False, _SYN, b"")
            yield self._segment(True, _SYN | _ACK, b"")
            yield self._segment(False, _ACK, b"")
        for start in range(0, len(data), PAYLOAD_LIMIT):
            yield self._segment(from_server, _PUSH | _ACK, data[start : start + PAYLOAD_LIMIT])

    def _segment(self, from_server: bool, flags: int, data: bytes) -> bytes:
        source, target = (self.server, self.client) if from_server else (self.client, self.server)
        numbers = self._sent[from_server] % 2**32, self._sent[not from_server] % 2**32
        head = struct.pack(">HHIIBBH4x", source[1], target[1], *numbers, 5 << 4, flags, 0xFFFF)
        self._sent[from_server] += len(data) + bool(flags & _SYN)
        return _internet(source[0], target[0], _TCP, head + data)
