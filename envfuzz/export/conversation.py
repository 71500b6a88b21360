"""What the program's peers said, in order: the script that tools/peer.py plays."""

import errno
import ipaddress
import os
import signal
import socket
import stat
import termios
from collections.abc import Iterator
from typing import Any, NamedTuple

from envfuzz import layout
from envfuzz.export.files import is_system
from envfuzz.export.launch import Launch
from envfuzz.recording.channels import Channel, internet_address
from envfuzz.recording.events import Event, events
from envfuzz.recording.transfers import READS, transfers
from envfuzz.triage.desktop import DESKTOP
from envfuzz.triage.workbench import Workbench
from envfuzz.world.filesystem import normalise
from envfuzz.world.nodes import Message, Node

STDIN, TERMINAL, WINDOW_SOURCE = "stdin", "terminal", "ioctl://TIOCGWINSZ"

_SENT_BY_USERS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_SENT_BY_USERS |= {signal.SIGUSR1, signal.SIGUSR2}
_NETWORKS = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)


class Step(NamedTuple):
    event: int
    """Its offset in the log."""
    fields: dict[str, Any]
    message: Message | None = None


def _address(raw: bytes) -> str | list[str | int] | None:
    """As Python's sockets take it. An address of all interfaces becomes that of loopback."""
    if not (found := internet_address(raw)):
        is_abstract = raw[2:3] == b"\0"
        return os.fsdecode(raw[2:] if is_abstract else raw[2:].partition(b"\0")[0]) or None
    host = ipaddress.ip_address(found[0])
    host = getattr(host, "ipv4_mapped", None) or host
    loopback = "127.0.0.1" if host.version == 4 else "::1"
    return [loopback if host.is_unspecified else str(host), found[1]]


class Conversation:
    def __init__(self, bench: Workbench, launch: Launch, changed: set[Node]) -> None:
        self._bench, self._launch, self._changed = bench, launch, changed
        self.peers: dict[str, dict[str, Any]] = {}
        self.steps: list[Step] = []
        self.nodes: set[Node] = set()
        """Those whose messages it holds."""
        self.window: Message | bytes = b""
        self.stdin_file: Node | None = None
        nodes = [node for process in launch.family for node in process.nodes]
        self._sockets = [n.channel for n in nodes if n.channel and n.channel.domain in _NETWORKS]
        self._senders = self._find_senders()
        self._add_terminal(nodes)
        for node in nodes:
            if not node.channel or node in self.nodes:
                continue
            if 0 in launch.stdio and node.channel.serial == launch.stdio[0].serial:
                self._add_stdin(node)
            elif node.kind == layout.NODE_SOCKET and self._has_outside_peer(node, node.channel):
                self._add_socket(node, node.channel)
        self.steps.sort(key=lambda step: step.event)

    @property
    def foreign_hosts(self) -> list[str]:
        """Those that only a network namespace can give this machine."""
        addresses = [peer.get("address") for peer in self.peers.values()]
        hosts = {address[0] for address in addresses if isinstance(address, list)}
        return sorted(host for host in hosts if not ipaddress.ip_address(host).is_loopback)

    @property
    def is_one_pipe(self) -> bool:
        """Whether `cat` will do for the peer."""
        return set(self.peers) <= {STDIN} and sum(bool(step.message) for step in self.steps) <= 1

    def add_signals(self) -> None:
        """Those that ended the program, or made it reload, from outside."""
        pids = {process.pid for process in self._launch.family}
        for message in (m for process in self._launch.family for m in process.signals.messages):
            info = message.made or b""
            number, sender = (int.from_bytes(info[at : at + 4], "little") for at in (0, 16))
            if number in _SENT_BY_USERS and sender not in pids:
                fields = {"do": "signal", "signal": signal.Signals(number).name}
                self.steps.append(Step(message.event, fields))
        self.steps.sort(key=lambda step: step.event)

    def _messages(self, node: Node) -> Iterator[Message]:
        return (each for each in node.messages if each.event > self._launch.start.offset)

    def _say(self, peer: str, node: Node) -> None:
        self.nodes.add(node)
        sendings = self._launch.sendings.get(node.channel.serial, []) if node.channel else []
        previous = 0
        for message in self._messages(node):
            fields: dict[str, Any] = {"do": "send", "peer": peer}
            if any(previous < each.event < message.event for each in sendings):
                fields["after_reply"] = True
            previous = message.event
            if message.flags & layout.MESSAGE_END:
                fields["do"] = "reset" if message.value == -errno.ECONNRESET else "end"
            self.steps.append(
                Step(message.event, fields, message if fields["do"] == "send" else None)
            )

    def _add_stdin(self, node: Node) -> None:
        if node.kind == layout.NODE_FILE:
            is_better = not self.stdin_file or node in self._changed
            self.stdin_file = node if is_better else self.stdin_file
        elif node.kind in (layout.NODE_STREAM, layout.NODE_SOCKET):
            self.peers[STDIN] = {"role": "pipe"}
            self._say(STDIN, node)

    def _add_terminal(self, nodes: list[Node]) -> None:
        own = {each.path for each in self._launch.stdio.values()} | {"/dev/tty"}
        terminals = [
            node
            for node in nodes
            if node.channel and node.channel.path in own and stat.S_ISCHR(node.channel.status.mode)
            if node.flags & layout.NODE_TERMINAL or node.channel.path == "/dev/tty"
        ]
        windows = [node for node in nodes if node.name == WINDOW_SOURCE and node in self._changed]
        if not windows and not any(any(self._messages(node)) for node in terminals):
            return
        paths = {node.channel.path for node in terminals if node.channel}
        fds = [fd for fd, channel in self._launch.stdio.items() if channel.path in paths]
        self.peers[TERMINAL] = {"role": "terminal", "descriptors": fds}
        for node in terminals:
            self._say(TERMINAL, node)
        surveys = (s for node in terminals if node.channel for s in node.channel.surveys)
        sizes = (each.data(2) for each in surveys if each.integer(1) == termios.TIOCGWINSZ)
        self.window = windows[0].messages[0] if windows else next(sizes, b"")
        self.nodes.update(windows[:1])

    def _has_outside_peer(self, node: Node, channel: Channel) -> bool:
        if channel.domain not in _NETWORKS or node.flags & layout.NODE_LISTENS or node.peer:
            return False
        if channel.note.offset < self._launch.start.offset or DESKTOP.match(node.name):
            return False
        address = _address(channel.service)
        if channel.domain == socket.AF_UNIX and channel.connects:
            is_systems = isinstance(address, str) and (is_system(address) or address[0] == "\0")
            if not address or (is_systems and node not in self._changed):
                return False
        is_own = channel.remote[2:] and any(
            other.connects != channel.connects and _address(other.local) == _address(channel.remote)
            for other in self._sockets
            if other.serial != channel.serial and other.type == channel.type
        )
        has_data = any(message.is_input for message in node.messages)
        has_data |= not node.has_packets and channel.serial in self._launch.sendings
        return not is_own and has_data and bool(address or node.has_packets)

    def _find_senders(self) -> dict[int, Event]:
        """The calls that received datagrams, which say from where."""
        nodes = (node for process in self._launch.family for node in process.nodes)
        wanted = {m.event for node in nodes if node.has_packets for m in node.messages}
        calls = self._bench.tables.calls
        others = {number for number, call in calls.items() if call.name not in READS}
        every = events(self._bench.recording.log, others) if wanted else ()
        return {event.offset: event for event in every if event.offset in wanted}

    def _add_peer(self, name: str, channel: Channel, address: bytes, is_server: bool) -> bool:
        """False if it is there already."""
        if name in self.peers:
            return False
        place, role = _address(address), "server" if is_server else "client"
        self.peers[name] = {"role": role, "type": socket.SocketKind(channel.type).name}
        self.peers[name]["address"] = place
        if isinstance(place, str) and place[0] != "\0":
            root = "/" if place.startswith("/") else None
            self._launch.add_use(normalise(self._launch.directory, place), root, writes=True)
        return True

    def _add_socket(self, node: Node, channel: Channel) -> None:
        if channel.type == socket.SOCK_DGRAM:
            self._add_datagrams(node, channel)
        elif channel.type in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            name = f"connection {channel.serial}"
            if self._add_peer(name, channel, channel.service, channel.connects):
                self.steps.append(Step(channel.note.offset, {"do": "open", "peer": name}))
            self._say(name, node)

    def _add_datagrams(self, node: Node, channel: Channel) -> None:
        """A peer is the server if the program spoke to it first."""
        self.nodes.add(node)
        previous: dict[str, int] = {}
        for message in filter(lambda each: each.is_input, self._messages(node)):
            event = self._senders[message.event]
            received = list(transfers(event, self._bench.tables.calls[event.number].name))
            sender = received[message.index].peer or channel.remote
            sendings = [
                each
                for each in self._launch.sendings.get(channel.serial, [])
                if each.event < message.event
                and (not sender or _address(each.peer or channel.remote) == _address(sender))
            ]
            sender = sender or (sendings[-1].peer if sendings else b"")
            name = f"datagrams {channel.serial} {_address(sender) or ''}".strip()
            address = sender if sendings else channel.local
            if name not in self.peers and not _address(address):
                self.nodes.discard(node)
                return
            if self._add_peer(name, channel, address, bool(sendings)):
                self.steps.append(Step(message.event, {"do": "open", "peer": name}))
            fields: dict[str, Any] = {"do": "send", "peer": name}
            if any(each.event > previous.get(name, 0) for each in sendings):
                fields["after_reply"] = True
            if self.peers[name]["role"] == "server":
                fields["requests"] = [each.head.hex() for each in sendings]
            previous[name] = message.event
            self.steps.append(Step(message.event, fields, message))
