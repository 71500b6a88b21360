"""Telling what a process sent to itself from what came from outside. The model carries the first
between the process's own files, so it is not input."""

import socket
import stat
from collections import Counter

from envfuzz.engine import layout
from envfuzz.world.channels import internet_address
from envfuzz.world.events import Log
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process
from envfuzz.world.transfers import destination_key

_PTMX, _SLAVE_MAJOR = (5 << 8) | 2, 136


def mark_own_traffic(process: Process, log: Log) -> None:
    opened = [node for node in process.nodes if node.channel]
    sockets = [node for node in opened if node.kind == layout.NODE_SOCKET]
    for node in opened:
        assert node.channel
        mode, stream = node.channel.status.mode, process.stream(node)
        if stat.S_ISFIFO(mode) and node.channel.path.startswith("/"):
            is_made_here = node in process.tree.own_nodes and not process.children.count
            if stream.bytes_read <= stream.bytes_written and (stream.bytes_read or is_made_here):
                _mark(node)
        elif stat.S_ISCHR(mode) and node.channel.status.special == _PTMX and not node.is_shared:
            for each in opened:
                assert each.channel
                is_slave = each.channel.status.special >> 8 & 0xFFF == _SLAVE_MAJOR
                if each is node or (is_slave and each.channel.serial > node.channel.serial):
                    _mark(each)
    for node, is_own in process.watches_own_files.items():
        if is_own and not process.children.count:
            _mark(node)
    _mark_connections(process, sockets)
    sent = Counter(process.datagrams_sent)
    for node in filter(lambda node: node.has_packets and sent, sockets):
        assert node.channel
        for message in node.messages:
            key = destination_key(node.channel.local), hash(message.data(log))
            if sent[key]:
                sent[key] -= 1
                message.flags, message.was_read = message.flags | layout.MESSAGE_OWN, False
    for node in sockets:
        assert node.channel
        # A connected datagram socket is the process's own if another of its sockets is the peer.
        if (
            node.socket[1] == socket.SOCK_DGRAM
            and node.channel.connects
            and any(
                each is not node
                and each.channel
                and not each.is_shared
                and each.socket[1] == socket.SOCK_DGRAM
                and _reaches(node.channel.remote, each.channel.local)
                for each in sockets
            )
        ):
            _mark(node)


def _mark(node: Node) -> None:
    node.flags |= layout.NODE_OWN
    for message in node.messages:
        message.was_read = False


def _reaches(remote: bytes, local: bytes) -> bool:
    to, bound = internet_address(remote), internet_address(local)
    if to and bound:
        is_here = not any(bound[0]) and (to[0][-4] == 127 or to[0] == bytes(15) + b"\1")
        return to[1] == bound[1] and (is_here or to[0][-4:] == bound[0][-4:])
    return len(remote) > 2 and destination_key(remote) == destination_key(local)


def _mark_connections(process: Process, sockets: list[Node]) -> None:
    listeners = [node for node in sockets if node.flags & layout.NODE_LISTENS]
    for client in (
        node for node in sockets if listeners and node.channel and node.channel.connects
    ):
        assert client.channel
        remote, local = client.channel.remote, internet_address(client.channel.local)
        for listener in listeners:
            if not listener.channel or not _reaches(remote, listener.channel.local):
                continue
            accepts = [
                m
                for m in listener.messages
                if not m.flags & (layout.MESSAGE_OWN | layout.MESSAGE_END)
            ]
            for message in accepts:
                server = process.nodes[message.value]
                assert server.channel
                peer = internet_address(server.channel.remote)
                is_it = (
                    peer[1] == local[1]
                    if peer and local
                    else server.channel.serial > client.channel.serial
                )
                a, b = process.stream(client), process.stream(server)
                if is_it and a.bytes_read <= b.bytes_written and b.bytes_read <= a.bytes_written:
                    message.flags |= layout.MESSAGE_OWN
                    _mark(client)
                    _mark(server)
                    break
            else:
                if not listener.is_shared and not process.stream(client).bytes_read:
                    _mark(client)
