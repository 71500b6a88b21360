"""The packets that show a recording in Wireshark. Replay reads none of them."""

import socket
from collections.abc import Iterator

from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.store.packets import PAYLOAD_LIMIT, Connection, Endpoint, datagram
from envfuzz.world.channels import Channel, Descriptors, internet_address
from envfuzz.world.events import Event, Log, events
from envfuzz.world.listing import describe
from envfuzz.world.transfers import READS, WRITES, transfers

# Past either limit only network traffic is shown: more would slow recording and Wireshark alike.
LISTED_LIMIT = 10_000
LOCAL_BYTES_LIMIT = 16 << 20

_PROGRAM, _KERNEL = bytes([127, 0, 1, 1]), bytes([127, 0, 1, 2])
_SYSLOG_PORT, _X11_PORT = 514, 6000
_LOCAL_INFO = 134


class Views:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._descriptors = Descriptors(tables)
        self._names = {c.number: c.name for c in tables.calls.values() if c.name in READS + WRITES}
        self._connections: dict[Channel, Connection] = {}
        self._listed = self._local_bytes = 0
        self._has_network = False

    def frames(self, log: Log) -> Iterator[tuple[int, bytes]]:
        """With the time of each."""
        skipped: set[int] = set()
        for event in events(log, skipped):
            self._descriptors.follow(event)
            if event.kind == layout.EVENT_DESCRIPTOR and _is_network(event):
                self._has_network = True
                skipped -= self._names.keys()
            if self._listed < LISTED_LIMIT and (line := describe(event, self._tables)):
                self._listed += 1
                yield event.time, _syslog(event, line)
                if self._listed == LISTED_LIMIT:
                    yield event.time, _syslog(event, "... env-fuzz show lists the later calls")
                    skipped |= self._unneeded_calls()
            if event.kind == layout.EVENT_CALL and event.number in self._names and event.result > 0:
                yield from ((event.time, frame) for frame in self._traffic(event))

    def _unneeded_calls(self) -> set[int]:
        makers = {
            c.number for c in self._tables.calls.values() if c.result_type == layout.ARGUMENT_FD
        }
        needed = self._descriptors.needed_calls | makers
        return (
            set(self._tables.calls) - needed - (self._names.keys() if self._has_network else set())
        )

    def _traffic(self, event: Event) -> Iterator[bytes]:
        channel, name = self._descriptors.channel(event), self._names[event.number]
        local = internet_address(channel.local) if channel else None
        is_over_limit = self._listed >= LISTED_LIMIT or self._local_bytes > LOCAL_BYTES_LIMIT
        if not channel or (not local and is_over_limit):
            return
        for transfer in transfers(event, name):
            self._local_bytes += 0 if local else transfer.size
            remote = internet_address(transfer.peer or channel.remote) or (_KERNEL, 0)
            end = transfer.offset + transfer.size
            for start in range(transfer.offset, end, PAYLOAD_LIMIT):
                data = event.log[start : min(start + PAYLOAD_LIMIT, end)]
                if local and channel.type != socket.SOCK_STREAM:
                    yield datagram(*((remote, local) if name in READS else (local, remote)), data)
                else:
                    is_server = bool(local) and not channel.connects
                    connection = self._connection(channel, local, remote)
                    yield from connection.send((name in WRITES) == is_server, data)

    def _connection(self, channel: Channel, local: Endpoint | None, remote: Endpoint) -> Connection:
        if channel not in self._connections:
            if local:
                ends = (local, remote) if channel.connects else (remote, local)
            else:
                port = _X11_PORT if "/.X11-unix/" in channel.name else channel.port
                ends = (_PROGRAM, 32768 + channel.serial % 28000), (_KERNEL, port)
            self._connections[channel] = Connection(*ends)
        return self._connections[channel]


def _is_network(note: Event) -> bool:
    return note.args[layout.DESCRIPTOR_DOMAIN] in (socket.AF_INET, socket.AF_INET6)


def _syslog(event: Event, line: str) -> bytes:
    """Wireshark shows the text of a syslog message in its packet list."""
    text = f"<{_LOCAL_INFO}>[{event.thread}] {line}".encode("ascii", "backslashreplace")
    return datagram((_PROGRAM, _SYSLOG_PORT), (_KERNEL, _SYSLOG_PORT), text)
