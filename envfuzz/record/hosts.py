"""The hosts outside this machine that a recorded program tried to reach."""

import ipaddress
from collections.abc import Iterator

from envfuzz.engine import layout
from envfuzz.world.channels import internet_address
from envfuzz.world.events import Event
from envfuzz.world.transfers import transfers

CALLS = ("connect", "sendto", "sendmsg", "sendmmsg")
"""Those that `Hosts` has to see."""

_DNS_PORT, _DNS_HEADER = 53, 12


class Hosts:
    def __init__(self) -> None:
        self.found: dict[str, None] = {}
        """Names that were looked up, and addresses with their ports, in order."""
        self._ports: dict[tuple[int, int], int] = {}
        """What each descriptor of each process was last connected to."""

    def follow(self, event: Event, name: str) -> None:
        key = event.process, event.integer(0)
        if name == "connect":
            self._ports[key] = self._add(event.data(1))
        elif event.failed:
            parts = (
                p for p in event.parts() if p.shape == layout.SHAPE_MESSAGE_NAME or p.argument == 4
            )
            for part in parts:
                self._add(event.read(part))
        else:
            for offset, size, peer in transfers(event, name):
                if (self._add(peer) if peer else self._ports.get(key)) == _DNS_PORT:
                    question = b".".join(_labels(event.log[offset : offset + min(size, 512)]))
                    self.found |= {question.decode("latin-1"): None} if question else {}

    def _add(self, raw: bytes) -> int:
        """Returns the port."""
        if not (address := internet_address(raw)):
            return 0
        host = ipaddress.ip_address(address[0])
        host = getattr(host, "ipv4_mapped", None) or host
        if not host.is_loopback and not host.is_unspecified:
            self.found[f"{host if host.version == 4 else f'[{host}]'}:{address[1]}"] = None
        return address[1]


def _labels(query: bytes) -> Iterator[bytes]:
    """Of the name that a DNS query asks for. There are none in anything else."""
    if len(query) > _DNS_HEADER and query[2] < 0x80 and query[4:8] == b"\0\1\0\0":
        rest = query[_DNS_HEADER:]
        while rest and 0 < rest[0] < 64:
            yield rest[1 : 1 + rest[0]]
            rest = rest[1 + rest[0] :]
