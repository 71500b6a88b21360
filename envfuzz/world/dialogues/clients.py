"""Finding the connections on which a process is the client, and making a dialogue of each."""

import bisect
import itertools
import socket
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.world.channels import address_name
from envfuzz.world.decrypted import handshake_at
from envfuzz.world.dialogues.ids import Echo, IdFinder, Span, frames_of
from envfuzz.world.dialogues.netlink import pair_netlink
from envfuzz.world.dialogues.pairing import (
    Pairing,
    Traffic,
    by_turns,
    pair_datagrams,
    pair_stream,
)
from envfuzz.world.events import Log
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process
from envfuzz.world.streams import Stream, Write
from envfuzz.world.transfers import destination_key

_NETWORKS = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX, socket.AF_NETLINK)
_TRAFFIC_LIMIT = 64 << 20
_GIVEN_LIMIT = 1 << 18
# Further connections of a process are paired by turns.
_STUDIED_LIMIT = 128
_ID_HEADER = 4096
_RANDOM_LIMIT = 1024


@dataclass(eq=False)
class Dialogue:
    process: Process
    node: Node
    """That the replies come from."""
    writer: Node
    peer: object
    """The same for all connections of a process to one peer."""
    stream: Stream
    """Of the descriptor that is written to."""
    traffic: Traffic
    pairing: Pairing
    echoes: dict[int, Echo] = field(default_factory=dict)
    """By the index of the request. The places in the reply count from the start of all received."""

    def request(self, index: int) -> bytes:
        return self.traffic.sent[slice(*self.pairing.requests[index])]


def find_dialogues(processes: Sequence[Process], log: Log) -> list[Dialogue]:
    forks = defaultdict(list)
    for process in processes:
        forks[process.parent].append(process.forked_at)
    return [each for p in processes for each in _dialogues_of(p, sorted(forks[p]), log)]


def _dialogues_of(process: Process, forks: Sequence[int], log: Log) -> list[Dialogue]:
    """`forks` has the index of each event at which it started a child."""
    connections = [*_client_sockets(process), *_pipes_to_children(process, forks)]
    if not connections:
        return []
    given = _given(process, log)
    sources = (node for node in process.nodes if node.kind == layout.NODE_RANDOM)
    random = b"".join(each.data(log) for node in sources for each in node.messages[:_RANDOM_LIMIT])
    finders = {packets: IdFinder(given, random, packets) for packets in (False, True)}
    every: list[Dialogue] = []
    for node, writer in connections:
        stream = process.stream(writer)
        if stream.bytes_written + process.stream(node).bytes_read > _TRAFFIC_LIMIT:
            continue
        peer = process, _peer_of(node, stream)
        layers = [(node, writer, _traffic(node, stream, log))]
        if (plain := node.decrypted) and process.stream(plain).plaintext_writes:
            layers.append((plain, plain, _decrypted_traffic(plain, process.stream(plain), log)))
        for reader, own_writer, traffic in layers:
            echoes: dict[int, Echo] = {}
            if _is_netlink(reader):
                pairing, echoes = pair_netlink(traffic)
            elif reader.has_packets:
                pairing = pair_datagrams(traffic, finders[True])
            elif _is_encrypted(reader, log) or len(every) >= _STUDIED_LIMIT or not traffic.received:
                pairing = by_turns(traffic.turns)
            else:
                pairing = pair_stream(traffic, finders[False])
            every.append(
                Dialogue(process, reader, own_writer, peer, stream, traffic, pairing, echoes)
            )
    for pool in pools_of(every):
        node = pool[0].node
        if not (pool[0].pairing.counting or _is_encrypted(node, log) or _is_netlink(node)):
            _find_echoes(pool, finders[node.has_packets])
    return every


def pools_of(dialogues: Sequence[Dialogue]) -> list[list[Dialogue]]:
    """Those that may give each other's replies. Counts hold only within a connection."""
    pools = defaultdict(list)
    for each in dialogues:
        pools[each if each.pairing.counting else (each.peer, each.node.kind)].append(each)
    return list(pools.values())


def _peer_of(node: Node, stream: Stream) -> object:
    if _is_netlink(node):
        return node.name
    connected = node.channel.remote if node.channel and node.channel.connects else b""
    address = stream.writes[0].destination or connected
    return (address_name(address), node.socket[1]) if address else node


def _is_netlink(node: Node) -> bool:
    return node.socket[0] == socket.AF_NETLINK


def _is_encrypted(node: Node, log: Log) -> bool:
    return handshake_at(node, log) is not None


def _client_sockets(process: Process) -> Iterator[tuple[Node, Node]]:
    """Those that it connected, and others without a listener on which it spoke first."""
    for node in process.nodes:
        channel, writes = node.channel, node in process.streams and process.stream(node).writes
        if not channel or not writes or not node.messages or channel.domain not in _NETWORKS:
            continue
        if node.flags & layout.NODE_OWN or any(m.flags & layout.MESSAGE_OWN for m in node.messages):
            continue
        speaks_first = writes[0].event < node.messages[0].event
        if _is_netlink(node):
            is_client = speaks_first
        elif node.socket[1] == socket.SOCK_DGRAM:
            is_client = speaks_first and (channel.connects or not _serves(node, writes))
        else:
            is_client = channel.connects or (speaks_first and node.peer is not None)
        if is_client:
            yield node, node


def _serves(node: Node, writes: Sequence[Write]) -> bool:
    """Whether it has a port of its own choice, at which more has come than it asked for."""
    has_port = node.socket[0] != socket.AF_UNIX and any(destination_key(node.bound))
    pairs = itertools.zip_longest(node.messages, writes[: len(node.messages)])
    return has_port and not all(write and write.event < message.event for message, write in pairs)


def _pipes_to_children(process: Process, forks: Sequence[int]) -> Iterator[tuple[Node, Node]]:
    """Of the pipes made for a child, the first that it read and the first that it wrote to."""
    ends: dict[int, list[Node]] = defaultdict(list)
    for node in process.nodes if forks else ():
        is_pipe = node.channel and stat.S_ISFIFO(node.channel.status.mode)
        if is_pipe and node.peer and node.is_shared and node.kind == layout.NODE_STREAM:
            ends[bisect.bisect(forks, process.stream(node).created)].append(node)
    for child, own in ends.items():
        writer = next((each for each in own if process.stream(each).writes), None)
        reader = next((each for each in own if process.stream(each).bytes_read), None)
        if writer and reader and reader is not writer.peer and child < len(forks):
            first = process.stream(writer).writes[0]
            is_answered = any(
                each.size and each.pieces[-1][0] > first.event for each in reader.messages
            )
            if first.index > forks[child] and is_answered:
                yield reader, writer


def _given(process: Process, log: Log) -> bytes:
    """Its arguments, its standard input and the files that those name."""
    words = {word.rpartition("/")[2] for word in process.command[1:]} | {"stdin"}
    nodes = (node for node in process.nodes if node.name.rpartition("/")[2] in words)
    data = [" ".join(process.command[1:]).encode(errors="replace")]
    for node in nodes:
        sizes = itertools.accumulate(each.size for each in node.messages)
        small = (m for m, size in zip(node.messages, sizes, strict=True) if size <= _GIVEN_LIMIT)
        data.append(b"".join(each.data(log) for each in small if each.is_input))
    return b"\n".join(data)


def _traffic(node: Node, stream: Stream, log: Log) -> Traffic:
    writes, order = stream.writes, [each.event for each in stream.writes]
    write_ends = list(itertools.accumulate(each.size for each in writes))
    reads = [piece for each in node.messages for piece in each.pieces if piece[1]]
    return Traffic(
        b"".join(log[each.offset : each.offset + each.size] for each in writes),
        b"".join(log[offset : offset + size] for offset, size in reads),
        write_ends,
        list(itertools.accumulate(size for _, size in reads)),
        [write_ends[n - 1] if (n := bisect.bisect(order, offset)) else 0 for offset, _ in reads],
    )


def _decrypted_traffic(node: Node, stream: Stream, log: Log) -> Traffic:
    read_before, writes = zip(*stream.plaintext_writes, strict=True)
    write_ends = list(itertools.accumulate(map(len, writes)))
    read_ends = sorted(
        {*itertools.accumulate(each.size for each in node.messages), *read_before} - {0}
    )
    return Traffic(
        b"".join(writes),
        b"".join(each.data(log) for each in node.messages),
        write_ends,
        read_ends,
        [
            write_ends[n - 1] if (n := bisect.bisect_left(read_before, end)) else 0
            for end in read_ends
        ],
    )


def _find_echoes(dialogues: Sequence[Dialogue], finder: IdFinder) -> None:
    """Over all connections to a peer, since each may have just one request."""
    places: list[tuple[Dialogue, int, Span]] = [
        (dialogue, said.request, said.span)
        for dialogue in dialogues
        for said in sorted(dialogue.pairing.said, key=lambda said: said.request or 0)
        if said.request is not None
    ]
    requests = frames_of([each.request(index)[:_ID_HEADER] for each, index, _ in places])
    replies = frames_of([each.traffic.received[slice(*span)] for each, _, span in places])
    if not (link := finder.find(list(zip(requests, replies, strict=True)))):
        return
    for (dialogue, index, (start, _)), request, reply in zip(
        places, requests, replies, strict=True
    ):
        if echo := link.echo(request, reply):
            known = dialogue.echoes.setdefault(index, echo._replace(in_reply=[]))
            known.in_reply.extend((start + at, start + end) for at, end in echo.in_reply)
    # An id that lies across two messages cannot be replaced, so it has to be asked with.
    for dialogue in dialogues:
        ends = list(itertools.accumulate(each.size for each in dialogue.node.messages))
        for index, echo in list(dialogue.echoes.items()):
            if any(ends[bisect.bisect(ends, start)] < end for start, end in echo.in_reply):
                del dialogue.echoes[index]
