"""What TLS libraries hand to a process, as one source for each connection."""

import bisect
import fnmatch
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.world.events import Log
from envfuzz.world.nodes import MESSAGE_SIZE, TLS, Message, Node
from envfuzz.world.process import Process

HANDSHAKE = b"\x16\x03"
"""How the first record of a connection begins."""

_CONNECTION_LIMIT = 256
# With STARTTLS, so many messages may come first.
_IN_THE_CLEAR = 64


@dataclass
class _Connection:
    messages: list[tuple[int, bytearray]] = field(default_factory=list)
    """Each with the last call before it."""
    writes: list[tuple[int, bytes]] = field(default_factory=list)
    """Each with the number of bytes that had been read before it."""
    bytes_read: int = 0
    may_go_on: bool = False
    is_peeked_at: bool = False


def handshake_at(node: Node, log: Log) -> int | None:
    """The position of the message with which TLS starts on a socket."""
    if node.kind != layout.NODE_SOCKET or node.has_packets:
        return None
    heads = (message.data(log)[:2] for message in node.messages[:_IN_THE_CLEAR])
    return next((position for position, head in enumerate(heads) if head == HANDSHAKE), None)


def uses_tls(process: Process, log: Log, tables: Tables) -> bool:
    return _loads_decoder(process, {glob for glob, _ in tables.decoders}) and any(
        handshake_at(node, log) is not None for node in process.nodes
    )


def _loads_decoder(process: Process, globs: set[str]) -> bool:
    names = {posixpath.basename(path) for _, path in process.loads}
    is_own = any(fnmatch.filter(names, glob) for glob in globs)
    return is_own or bool(process.parent and _loads_decoder(process.parent, globs))


def add_decrypted(
    process: Process, log: Log, reports: Iterable[bytes], add: Callable[[Node], None]
) -> None:
    """`reports` are those of an unchanged run. `add` gives a new node its numbers."""
    free = [node for node in process.nodes if handshake_at(node, log) is not None]
    process.first_decrypted_node = len(process.nodes)
    for connection in _connections(reports)[:_CONNECTION_LIMIT]:
        start = connection.messages[0][0]
        begun = [node for node in free if node.messages[0].snapshot_point <= start]
        if not begun:
            continue
        socket = max(begun, key=lambda node: _last_read(node, start).snapshot_point)
        free.remove(socket)
        if connection.is_peeked_at:
            continue
        name = TLS + socket.name.removeprefix("ip://").removeprefix("ip6://")
        socket.decrypted = node = process.new_node(layout.NODE_VIRTUAL, name)
        node.outer, node.flags = socket, layout.NODE_DECRYPTED
        process.stream(node).plaintext_writes = connection.writes
        for call, data in connection.messages:
            carrier = _last_read(socket, call)
            node.messages.append(
                Message(
                    [],
                    len(data),
                    carrier.event,
                    carrier.arrival,
                    call,
                    is_input=True,
                    made=bytes(data),
                )
            )
        add(node)
    process.decrypted_count = len(process.nodes) - process.first_decrypted_node


def _last_read(socket: Node, call: int) -> Message:
    """The last of its messages that had been read by then."""
    read = [each for each in socket.messages if each.is_input and each.was_read] or socket.messages
    return read[max(bisect.bisect(read, call, key=lambda each: each.snapshot_point) - 1, 0)]


def _connections(reports: Iterable[bytes]) -> list[_Connection]:
    """Reads with no call between them are one message, if each has filled its buffer."""
    every: list[_Connection] = []
    alive: dict[int, _Connection] = {}
    for report in reports:
        head, data = layout.Plaintext.unpack(report), report[layout.Plaintext.size :]
        if head["kind"] == layout.DECODER_FREE:
            alive.pop(head["connection"], None)
            continue
        connection = alive.setdefault(head["connection"], _Connection())
        connection.is_peeked_at |= head["kind"] == layout.DECODER_PEEK
        if head["kind"] == layout.DECODER_WRITE:
            connection.writes.append((connection.bytes_read, data))
        if not data or head["kind"] == layout.DECODER_WRITE:
            continue
        connection.bytes_read += len(data)
        every += [connection] * (not connection.messages)
        call, last = connection.messages[-1] if connection.may_go_on else (-1, bytearray())
        if call == head["call"] and len(last) < MESSAGE_SIZE:
            last += data
        else:
            connection.messages.append((head["call"], bytearray(data)))
        connection.may_go_on = bool(head["has_filled_buffer"])
    return every
