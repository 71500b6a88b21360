"""What the program's peers said, in order: the script that sandbox/conversation.py plays."""

import bisect
import errno
import ipaddress
import os
import signal
import socket
import stat
import termios
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from envfuzz.debug.inspection import Progress
from envfuzz.engine import layout
from envfuzz.engine.runtime import FAULTS
from envfuzz.findings.export.files import is_kernels
from envfuzz.findings.export.launch import Launch, Sending
from envfuzz.findings.export.served import Transcript, recorded_echoes, transcripts_of
from envfuzz.findings.export.tls import settings_of
from envfuzz.findings.session import Session
from envfuzz.world.channels import Channel, internet_address
from envfuzz.world.decrypted import HANDSHAKE, handshake_at
from envfuzz.world.events import Event, event_at
from envfuzz.world.filesystem import normalise
from envfuzz.world.inputs import Changes
from envfuzz.world.nodes import Message, Node
from envfuzz.world.transfers import transfers

STDIN, TERMINAL = "stdin", "terminal"

_SENT_BY_USERS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_SENT_BY_USERS |= {signal.SIGUSR1, signal.SIGUSR2}
_NETWORKS = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)
# The changed answers that a terminal can be made to give, with their field in the script.
_TERMINAL_ANSWERS = {"ioctl://TIOCGWINSZ": "window", "ioctl://TCGETS": "settings"}
# Timers that fire at once in the model take a little longer for real.
_MARGIN = 0.1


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


def _ends(channel: Channel) -> tuple[tuple[int, int], bytes, bytes]:
    return channel.status.identity, channel.local, channel.remote


class Conversation:
    def __init__(self, session: Session, launch: Launch, changes: Changes) -> None:
        self._session, self._launch, self._changes = session, launch, changes
        self.peers: dict[str, dict[str, Any]] = {}
        self.steps: list[Step] = []
        self.nodes: set[Node] = set()
        """Those whose messages it holds."""
        self.files: dict[str, Node] = {}
        """The files that the program starts with open, by the name of their peer."""
        self.answers: dict[str, Message | bytes] = {}
        """What the terminal says of itself, by field."""
        nodes = [node for process in launch.family for node in process.nodes]
        sockets = (n.channel for n in nodes if n.channel and n.channel.domain in _NETWORKS)
        self._sockets = {_ends(each): each for each in sorted(sockets, key=lambda c: -c.serial)}
        """The first channel of each, so that one passed to another process keeps its peer."""
        self._names: dict[Node, str] = {}
        """The peer of each socket and pipe."""
        self._add_terminal(nodes)
        self._add_inherited(nodes)
        for node in nodes:
            if not node.channel or node in self.nodes:
                continue
            first = self._sockets.get(_ends(node.channel))
            if first and node.kind == layout.NODE_SOCKET and self._has_outside_peer(node, first):
                self._add_socket(node, first)
            elif stat.S_ISFIFO(node.channel.status.mode) and node.messages:
                self._add_fifo(node, node.channel)
        self._add_signals()
        self.steps.sort(key=lambda step: step.event)
        self._add_echoes()
        transcripts = transcripts_of(session, changes)
        self._has_silence = any(each.is_silent for each in transcripts)
        for number, transcript in enumerate(transcripts, 1):
            self._follow(transcript, number)

    @property
    def known_to_crash(self) -> list[str]:
        """The other programs that died of a fault in the recording too."""
        crashed = {p.program for p in self._launch.family if p.end and p.end.number in FAULTS}
        return sorted(crashed - {self._launch.patched.program})

    @property
    def ends(self) -> bool:
        """Whether the recorded program needed no more than these steps to end. Changed keys need
        not end it, and a terminal does not hang up."""
        if self.peers.get(TERMINAL, {}).get("has_keys") and self._changes.data:
            return False
        ends = [process.end for process in self._launch.family]
        return all(ends) and not (ends[0] and ends[0].flags & layout.EVENT_FROM_OUTSIDE)

    def paced(self, progress: Progress | None) -> list[Step]:
        """The steps with their pauses. Where the model's run ended they wait for the fault."""
        log, steps, time = self._session.recording.log, [], self._launch.start.time
        cut = self._steps_taken(progress) if progress else None
        for index, step in enumerate([*self.steps, None]):
            if progress and index == cut:
                stops = [("hang up", progress.hung_up_at)] * bool(progress.hung_up_at)
                for action, then in [*stops, ("wait", progress.now)]:
                    pause = round(max(then - time, 0) / 1e9 + _MARGIN * (action == "wait"), 3)
                    steps.append(Step(0, {"do": action, "pause": pause}))
                    time = max(time, then)
            if step:
                then = event_at(log, step.event).time
                pause = round(max(then - time, 0) / 1e9, 3)
                fields = step.fields | {"pause": pause}
                # The program may first have to time out on a request that gets no reply.
                if progress and self._has_silence and index < (cut or 0):
                    fields["until"] = round((progress.now - self._launch.start.time) / 1e9, 3)
                steps.append(step._replace(fields=fields))
                time = max(time, then)
        return steps

    def _event_at(self, horizon: int) -> int:
        """The offset of the latest event whose input has come by then."""
        patched, offsets = self._launch.patched, self._launch.patched_events
        messages = (message for node in patched.nodes for message in node.messages)
        come = [m.event for m in messages if m.event >= 0 and m.arrival <= horizon]
        return max([offsets[min(horizon, len(offsets) - 1)], *come])

    def _steps_taken(self, progress: Progress) -> int:
        last = self._event_at(progress.horizon)
        # A connection is opened at the note that follows its call.
        last += event_at(self._session.recording.log, last).size
        taken = bisect.bisect_left(self.steps, last, key=lambda step: step.event)
        is_opening = taken < len(self.steps) and self.steps[taken].event == last
        return taken + (is_opening and self.steps[taken].fields["do"] == "open")

    def _add_echoes(self) -> None:
        steps = {id(step.message): step for step in self.steps if step.message}
        for dialogue in self._session.inputs.dialogues:
            for message, echo in recorded_echoes(dialogue, self._changes):
                if step := steps.get(id(message)):
                    step.fields.setdefault("echoes", []).append(echo)

    def _insert(self, horizon: int, fields: dict[str, Any], message: Message | None = None) -> None:
        event = self._event_at(horizon)
        bisect.insort(self.steps, Step(event, fields, message), key=lambda step: step.event)

    def _follow(self, transcript: Transcript, number: int) -> None:
        """Has the peer of a connection say what it said in the model."""
        node = transcript.dialogue.node
        if not (name := self._names.get(node)):
            self._silence_plaintext(transcript)
            return
        if transcript.start is None:
            self.peers[name := f"{name} again {number}"] = dict(self.peers[name])
            self._insert(transcript.horizon, {"do": "open", "peer": name})
        else:
            self._cut(name, transcript, *transcript.start)
        self.peers[name]["hangs_up"] = self.peers[name].get("hangs_up") and not transcript.is_silent
        bytes_sent = 0
        for each in transcript.served:
            fields: dict[str, Any] = {"do": "send", "peer": name}
            fields |= {"after_reply": True} if each.bytes_sent > bytes_sent else {}
            fields |= {"echoes": each.echoes} if each.echoes else {}
            if each.data is None:
                is_reset = each.message and each.message.value == -errno.ECONNRESET
                self._insert(each.horizon, fields | {"do": "reset" if is_reset else "end"})
            else:
                self._insert(each.horizon, fields, Message([], len(each.data), made=each.data))
            bytes_sent = each.bytes_sent

    def _silence_plaintext(self, transcript: Transcript) -> None:
        """For a socket whose ciphertext the model has held back, and a real peer makes anew."""
        node = transcript.dialogue.node
        name = self._names.get(node.decrypted) if node.decrypted else None
        if name and node.decrypted and transcript.is_silent and transcript.start:
            rest = node.messages[transcript.start[0] - node.first_number :]
            unsent = {id(m) for m in node.decrypted.messages if rest and m.event >= rest[0].event}
            self.steps = [step for step in self.steps if id(step.message) not in unsent]
            self.peers[name]["hangs_up"] = False

    def _cut(self, name: str, transcript: Transcript, number: int, offset: int) -> None:
        """Keeps the peer's steps up to that place, and has them taken by the time of the cut."""
        node, log = transcript.dialogue.node, self._session.recording.log
        inserted = node.inserted.messages if node.inserted else []
        places = {id(each): 2 * n for n, each in enumerate(node.messages, node.first_number)}
        bases = {each.inserted: places[id(each)] for each in node.messages if each.inserted}
        first = node.inserted.first_number if node.inserted else 0
        places |= {id(each): bases[n] + 1 for n, each in enumerate(inserted, first)}
        cut = bases[number] + 1 if number in bases else 2 * number
        event, own = self._event_at(transcript.horizon), []
        for step in (each for each in self.steps if each.fields.get("peer") == name):
            place = places.get(id(step.message), -1)
            if step.message and place == cut and offset:
                data = self._changes.data.get(number, step.message.data(log))[:offset]
                echoes = [each for each in step.fields.get("echoes", []) if each["at"][1] <= offset]
                own.append(
                    Step(
                        step.event, step.fields | {"echoes": echoes}, Message([], offset, made=data)
                    )
                )
            elif place >= cut or step.fields["do"] in ("end", "reset"):
                break
            else:
                own.append(step)
        self.steps = [each for each in self.steps if each.fields.get("peer") != name]
        for step in own:
            bisect.insort(
                self.steps, step._replace(event=min(step.event, event)), key=lambda s: s.event
            )

    def _add_signals(self) -> None:
        """Those that ended the program, or made it reload, from outside."""
        pids = {process.pid for process in self._launch.family}
        for message in (m for process in self._launch.family for m in process.signals.messages):
            info = message.made or b""
            number, sender = (int.from_bytes(info[at : at + 4], "little") for at in (0, 16))
            is_ours = message.event > self._launch.start.offset
            if is_ours and number in _SENT_BY_USERS and sender not in pids:
                fields = {"do": "signal", "signal": signal.Signals(number).name}
                self.steps.append(Step(message.event, fields))

    def _messages(self, node: Node) -> list[Message]:
        return [each for each in node.messages if each.event > self._launch.start.offset]

    def _say(self, peer: str, node: Node) -> None:
        self.nodes.add(node)
        self._names[node] = peer
        self.peers[peer]["hangs_up"] = bool(node.flags & layout.NODE_HANGS_UP)
        sendings = (
            self._launch.sendings.get(node.channel.status.identity, []) if node.channel else []
        )
        sent, previous = [each.event for each in sendings], None
        for message in self._through_tls(peer, node, sendings):
            fields: dict[str, Any] = {"do": "send", "peer": peer}
            if bisect.bisect(sent, previous.event if previous else 0) < bisect.bisect(
                sent, message.event
            ):
                fields["after_reply"] = True
            if message.flags & layout.MESSAGE_END:
                fields["do"] = "reset" if message.value == -errno.ECONNRESET else "end"
            # What was there before the program asked cannot run into an earlier message.
            if previous:
                is_early = fields["do"] == "end" and message.arrival == previous.arrival
            else:
                is_early = peer == STDIN and not message.flags & layout.MESSAGE_AWAITED
            fields |= {"at_once": True} if is_early and "after_reply" not in fields else {}
            self.steps.append(
                Step(message.event, fields, message if fields["do"] == "send" else None)
            )
            self._add_inserted(node, message, {"do": "send", "peer": peer})
            previous = message

    def _add_inserted(self, node: Node, message: Message, fields: dict[str, Any]) -> None:
        if not node.inserted or not message.inserted:
            return
        self.nodes.add(node.inserted)
        if self._changes.data.get(message.inserted):
            added = self._session.inputs[message.inserted].message
            self.steps.append(Step(message.event, fields, added))

    def _through_tls(self, peer: str, node: Node, sendings: list[Sending]) -> Iterator[Message]:
        """Its messages, with the plaintext in place of TLS. Changed ciphertext is sent as it is."""
        log, plain = self._session.recording.log, node.decrypted
        if not plain or node in self._launch.changed or (at := handshake_at(node, log)) is None:
            yield from self._messages(node)
            return
        yield from node.messages[:at]
        hello = node.messages[at].data(log) + b"".join(
            m.data(log) for m in node.messages[at + 1 :][:2]
        )
        if node.channel and self._sockets.get(_ends(node.channel), node.channel).connects:
            hello = next((each.data for each in sendings if each.data.startswith(HANDSHAKE)), b"")
        fields = {"do": "start TLS", "peer": peer} | settings_of(hello, plain.messages[0].data(log))
        self.steps.append(Step(node.messages[at].event, fields))
        self.nodes.add(plain)
        self._names[plain] = self._names.pop(node)
        yield from plain.messages
        yield from (each for each in node.messages if each.flags & layout.MESSAGE_END)

    def _add_terminal(self, nodes: list[Node]) -> None:
        inherited = self._launch.inherited
        own = {each.path for each in inherited.values()} | {"/dev/tty"}
        terminals = [
            node
            for node in nodes
            if node.channel and node.channel.path in own and stat.S_ISCHR(node.channel.status.mode)
            if node.flags & layout.NODE_TERMINAL or node.channel.path == "/dev/tty"
        ]
        if not terminals:
            return
        paths = {node.channel.path for node in terminals if node.channel}
        self.peers[TERMINAL] = {
            "role": "terminal",
            "descriptors": [fd for fd, channel in inherited.items() if channel.path in paths],
            "has_keys": any(map(self._messages, terminals)),
        }
        for node in terminals:
            self._say(TERMINAL, node)
        surveys = (s for node in terminals if node.channel for s in node.channel.surveys)
        sizes = (each.data(2) for each in surveys if each.integer(1) == termios.TIOCGWINSZ)
        self.answers["window"] = next(sizes, b"")
        for node in reversed(nodes):
            if node.name in _TERMINAL_ANSWERS and node in self._launch.changed:
                self.answers[_TERMINAL_ANSWERS[node.name]] = node.messages[0]
                self.nodes.add(node)

    def _add_inherited(self, nodes: list[Node]) -> None:
        numbers = defaultdict(list)
        for fd, channel in sorted(self._launch.inherited.items()):
            if fd not in self.peers.get(TERMINAL, {}).get("descriptors", ()):
                numbers[channel].append(fd)
        for channel, fds in numbers.items():
            is_read = channel.flags & os.O_ACCMODE != os.O_WRONLY
            own = [
                n
                for n in nodes
                if n.channel and n.channel.status.identity == channel.status.identity
            ]
            name = STDIN if 0 in fds else f"descriptor {fds[0]}"
            # Output goes where that of run.sh does.
            if set(fds) <= {1, 2} and not (is_read and any(map(self._messages, own))):
                continue
            self.peers[name] = {"descriptors": fds} | self._role_of(channel, own if is_read else [])
            if self.peers[name]["role"] in ("pipe", "inherited"):
                for node in own:
                    self._say(name, node)
            elif own and is_read and own[0].kind == layout.NODE_FILE:
                # A process has one node for each time that it starts a program with the file.
                changed = self._launch.changed
                self.files[name] = max(own, key=lambda n: (n in changed, n.index))
                self.nodes.add(self.files[name])
                self.peers[name]["path"] = name

    def _role_of(self, channel: Channel, own: list[Node]) -> dict[str, Any]:
        if own and own[0].kind == layout.NODE_SOCKET and channel.domain in _NETWORKS:
            kind = {"type": socket.SocketKind(channel.type).name}
            if channel.remote or not _address(channel.local):
                is_tcp = channel.domain != socket.AF_UNIX and channel.type == socket.SOCK_STREAM
                return kind | {"role": "inherited", "is_tcp": is_tcp}
            return kind | {"role": "listener", "address": self._place(channel.local)}
        if own and own[0].kind in (layout.NODE_STREAM, layout.NODE_PIPE):
            return {"role": "pipe"}
        is_device = own and channel.path in ("/dev/zero", "/dev/urandom", "/dev/random")
        path = channel.path if is_device else os.devnull
        flags = channel.flags & (os.O_ACCMODE | os.O_APPEND)
        return {
            "role": "file",
            "path": path,
            "flags": flags,
            "offset": self._launch.offsets[channel],
        }

    def _add_fifo(self, node: Node, channel: Channel) -> None:
        """One that was there before the program, and so has its writer outside."""
        use = self._launch.paths.uses.get(channel.path)
        if use and use.existed and not is_kernels(channel.path):
            if (name := f"FIFO {channel.path}") not in self.peers:
                self.peers[name] = {"role": "pipe", "path": channel.path}
                self.steps.append(Step(channel.note.offset, {"do": "open", "peer": name}))
            self._say(name, node)

    def _has_outside_peer(self, node: Node, channel: Channel) -> bool:
        if node.flags & layout.NODE_LISTENS or node.peer:
            return False
        if channel.note.offset < self._launch.start.offset and not node.has_packets:
            return False
        is_own = channel.remote[2:] and any(
            other.connects != channel.connects and _address(other.local) == _address(channel.remote)
            for other in self._sockets.values()
            if other.serial != channel.serial and other.type == channel.type
        )
        has_data = any(message.is_input for message in node.messages)
        if node.has_packets:
            return has_data and not is_own
        # A connection that is under way may yet be refused.
        has_data |= channel.status.identity in self._launch.sendings or not node.connect_result
        return has_data and not is_own and bool(channel.remote and _address(channel.service))

    def _place(self, raw: bytes) -> str | list[str | int] | None:
        """An address that the export binds."""
        place = _address(raw)
        if isinstance(place, str) and place[0] != "\0":
            self._launch.paths.add_socket(normalise(self._launch.directory, place))
        return place

    def _add_peer(self, name: str, channel: Channel, address: bytes, is_server: bool) -> bool:
        """False if it is there already."""
        if name in self.peers:
            return False
        self.peers[name] = {
            "role": "server" if is_server else "client",
            "type": socket.SocketKind(channel.type).name,
            "address": self._place(address) if is_server else _address(address),
        }
        return True

    def _add_socket(self, node: Node, channel: Channel) -> None:
        if channel.type == socket.SOCK_DGRAM:
            self._add_datagrams(node, channel)
        elif channel.type in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            name = f"connection {channel.serial}"
            if self._add_peer(name, channel, channel.service, channel.connects):
                self.steps.append(Step(channel.note.offset, {"do": "open", "peer": name}))
            self._say(name, node)

    def _sender(self, message: Message) -> bytes:
        event: Event = event_at(self._session.recording.log, message.event)
        received = list(transfers(event, self._session.recording.tables.calls[event.number].name))
        return received[message.index].peer

    def _add_datagrams(self, node: Node, channel: Channel) -> None:
        """A peer is the server if the program spoke to it first."""
        self.nodes.add(node)
        previous: dict[str, int] = {}
        for message in filter(lambda each: each.is_input, self._messages(node)):
            sender = self._sender(message) or channel.remote
            sendings = [
                each
                for each in self._launch.sendings.get(channel.status.identity, [])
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
            previous[name] = message.event
            self._names.setdefault(node, name)
            self.steps.append(Step(message.event, fields, message))
            self._add_inserted(node, message, dict(fields))
