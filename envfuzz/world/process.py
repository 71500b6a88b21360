"""One recorded process, and all that is gathered about it."""

import array
import os
import socket
import stat
from collections import Counter
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.world.channels import Channel
from envfuzz.world.children import Children
from envfuzz.world.concurrency import Concurrency
from envfuzz.world.events import Event
from envfuzz.world.filesystem import FileSystem, kind_of
from envfuzz.world.nodes import Answer, Message, Node
from envfuzz.world.parts import Part
from envfuzz.world.status import made_up_status
from envfuzz.world.streams import Moment, Stream
from envfuzz.world.tree import File, Tree
from envfuzz.world.uses import Uses

FAULT_SOURCE = "fault://calls"

_ANONYMOUS_KINDS = {
    "anon_inode:[eventpoll]": layout.NODE_EPOLL,
    "anon_inode:[eventfd]": layout.NODE_EVENTFD,
    "anon_inode:[timerfd]": layout.NODE_TIMERFD,
    "anon_inode:[signalfd]": layout.NODE_SIGNALFD,
}
# Of a question that is asked again and again, this many answers are kept.
_ANSWERS_PER_QUESTION = 32


@dataclass(frozen=True)
class Inherited:
    number: int
    channel: Channel
    node: Node
    offset: int
    flags: int


@dataclass(frozen=True)
class TreeStart:
    """Where a run has to leave the recording, for what a process writes to reach its relatives."""

    process: "Process"
    event: int
    reached: set["Process"]
    carried: set[Node]
    """The process's pipes whose other end the model then runs too."""
    is_fed_back: bool
    """The process reads their answers, or waits for them."""
    has_written: bool


@dataclass(eq=False)
class Process:
    number: int
    parent: "Process | None"
    tree: Tree
    pid: int = 0
    program: str = ""
    command: list[str] = field(default_factory=list)
    commands: list[list[str]] = field(default_factory=list)
    """Every command line that it has run."""
    own_code: set[str] = field(default_factory=set)
    """The paths that it was started by, which for a script are its code."""
    start: Event | None = None
    """Of the last program that it runs, unless it is a fork that runs none."""
    loaded_at: int = -1
    """The call after which that program's own code first runs."""
    is_loading: bool = False
    end: Event | None = None
    start_time: int = 0
    end_time: int = 0
    was_preempted: bool = False
    first_message: int = 0
    argument_message: int = 0
    schedule_message: int | None = None
    first_decrypted_node: int = 0
    decrypted_count: int = 0
    part: Part | None = None
    birth_order: int = 0
    """Which child of its parent it is, from 1."""
    forked_at: int = 0
    """The index of that event among its parent's."""
    start_index: int = 0
    loads: list[tuple[int, str]] = field(default_factory=list)
    """Each binary that it loads, with the index of that event."""
    starts: list[tuple[int, Event]] = field(default_factory=list)
    """The start of each program that it runs, with its index."""
    is_rebuilt: bool = False
    """Its last program has changed, or a library of that, so the model runs it from its start."""
    loader: str = ""
    """The one that it needs then."""
    obstacle: str = ""
    """Why it cannot be run with the binaries that are there now."""
    surprise: str = ""
    """How its new build ends with the recorded input, if not as the old one did."""
    uses: Uses | None = None
    """Of that run."""
    tree_start: TreeStart | None = None

    def __post_init__(self) -> None:
        self.nodes: list[Node] = []
        self.event_nodes = array.array("I")
        self.inherited: list[Inherited] = []
        self.files: FileSystem = FileSystem(
            self.new_node, self.parent.files.directory if self.parent else "/"
        )
        self.directory = self.files.directory
        """At its start."""
        self.places = "/", "/"
        """Its root and its working directory at its start, from the machine's root."""
        self.opened: dict[Channel | None, File] = {}
        self.listings: dict[Channel, tuple[int, set[str]]] = {}
        """Those under way: when each began, and the names so far."""
        self.children = Children()
        self.concurrency = Concurrency()
        self.refusals: list[tuple[Answer, bool]] = []
        """Each with whether it may be given again."""
        self.granted: set[object] = set()
        self.own_signals: Counter[int] = Counter()
        """How many of each it has sent to itself, and not taken with sigwaitinfo."""
        self.watches_own_files: dict[Node, bool] = {}
        """For each inotify descriptor, whether the process made all that it watches."""
        self.datagrams_sent: list[tuple[bytes, int]] = []
        self.streams: dict[Node, Stream] = {}
        self.offsets: dict[Channel, int] = {}
        self.last_wait = self.last_empty_wait = self.last_wakening = -1
        """The indexes of the latest poll that found something, that found nothing, and of the
        latest such find or signal."""
        self.readings = bytearray()
        self.busy_since = 0
        self.random = self.new_node(layout.NODE_RANDOM, "random://getrandom")
        self.signals = self.new_node(layout.NODE_VIRTUAL, "signal://")
        self.child_ends = self.new_node(layout.NODE_VIRTUAL, "signal://children")
        self.faults = self.new_node(layout.NODE_VIRTUAL, FAULT_SOURCE)
        self.first_variable_node = self.variable_count = 0
        self._answers: dict[object, list[Answer]] = {}
        self._channel_nodes: dict[Channel, Node] = {}
        self._pipes: dict[tuple[int, int], Node] = {}

    @property
    def index(self) -> int:
        """Of the event at hand."""
        return len(self.event_nodes) - 1

    @property
    def log_start(self) -> int:
        return self.part.start if self.part else 0

    @property
    def lineage(self) -> list[int]:
        return [*(each.number for each in reversed(self.ancestors)), self.number]

    @property
    def ancestors(self) -> list["Process"]:
        """Its parent comes first."""
        line = [self]
        while parent := line[-1].parent:
            line.append(parent)
        return line[1:]

    def new_node(self, kind: int, name: str) -> Node:
        self.nodes.append(Node(len(self.nodes), kind, name))
        return self.nodes[-1]

    def stream(self, node: Node) -> Stream:
        if node not in self.streams:
            self.streams[node] = Stream(node, -1)
        return self.streams[node]

    def moment(self, event: Event) -> Moment:
        self.files.last_input = self.tree.last_input = event.time
        return Moment(event, self.index, self.last_wait, self.last_empty_wait)

    def node_of(self, channel: Channel) -> Node:
        if channel not in self._channel_nodes:
            node = self._channel_nodes[channel] = self._make_node(channel)
            if not node.channel or channel.name.startswith("stdio://") > node.name.startswith(
                "stdio://"
            ):
                node.channel, node.name = channel, channel.name or node.name
            self.offsets.setdefault(channel, channel.note.args[layout.DESCRIPTOR_OFFSET])
            self.streams.setdefault(node, Stream(node, self.index))
            for survey in channel.surveys:
                self.add_survey(survey, node)
        return self._channel_nodes[channel]

    def _make_node(self, channel: Channel) -> Node:
        raw, status = channel.note.data(layout.DESCRIPTOR_STAT), channel.status
        if channel.path.startswith("/") or (
            kind_of(status) != layout.NODE_STREAM and not channel.path.startswith("anon")
        ):
            return self.files.node_for(raw, channel.path, is_shown=False)
        pipe_end = status.inode, channel.flags & os.O_ACCMODE
        if stat.S_ISFIFO(status.mode) and pipe_end in self._pipes:
            return self._pipes[pipe_end]
        node = self.new_node(_ANONYMOUS_KINDS.get(channel.path, layout.NODE_STREAM), channel.name)
        node.status = raw
        if stat.S_ISFIFO(status.mode):
            node.flags |= layout.NODE_HANGS_UP
            self._pipes[pipe_end] = node
        elif stat.S_ISSOCK(status.mode):
            node.kind, node.socket = layout.NODE_SOCKET, (channel.domain, channel.type, 0)
            # A desktop's own servers, X11 and D-Bus, do not hang up on their clients.
            is_local_client = channel.domain == socket.AF_UNIX and not channel.local[2:]
            if channel.type == socket.SOCK_STREAM and not is_local_client:
                node.flags |= layout.NODE_HANGS_UP
        return node

    def add_survey(self, event: Event, node: Node) -> None:
        if not event.failed and node.kind != layout.NODE_SOCKET:
            node.flags |= layout.NODE_TERMINAL
        self.add_answer(event, node)

    def add_answer(
        self,
        event: Event,
        node: Node | None = None,
        path: str | None = None,
        number: int | None = None,
    ) -> None:
        """Of a run of equal answers, only the first and the last can be the nearest."""
        answer = Answer(
            event.number if number is None else number, max(self.index, 0), event, node, path
        )
        question = event.number, event.kind, node, path, event.args
        same = self._answers.setdefault(question, [])
        repeats = len(same) > 1 and _content(same[-2].event) == _content(
            same[-1].event
        ) == _content(event)
        if repeats or (len(same) >= _ANSWERS_PER_QUESTION and number is None):
            same.pop()
        same.append(answer)

    def answers(self) -> list[Answer]:
        every = (answer for same in self._answers.values() for answer in same)
        return sorted(every, key=lambda answer: (answer.number, answer.arrival))

    def inherit_answers(self, parent: "Process", fork_number: int) -> None:
        for question, same in parent._answers.items():
            last = same[-1]
            if not last.node and not last.path and last.number != fork_number:
                self._answers[question] = [Answer(last.number, 0, last.event)]

    def add_news(self, node: Node, event: Event, data: bytes, value: int = 0) -> Message:
        self.files.last_input = self.tree.last_input = event.time
        node.messages.append(
            Message([], len(data), event.offset, self.index, value=value, made=data)
        )
        return node.messages[-1]

    def add_reading(self, event: Event) -> None:
        busy = min(max(event.time - self.busy_since, 0), 2**32 - 1)
        self.readings += layout.Reading.codec.pack(event.time, busy, self.index)
        self.busy_since = event.time

    def finish(self) -> None:
        self.files.finish()
        self.children.finish()
        for node in self.nodes:
            if node.channel and node.kind == layout.NODE_SOCKET:
                node.name = node.channel.name
            node.name = node.name or node.opened_as
            node.flags |= layout.NODE_SHARED * node.is_shared | layout.NODE_NEVER_OPENED * (
                not node.channel
            )
            if node.kind == layout.NODE_DIRECTORY:
                node.target = node.target or node.opened_as
            if node.peer and node.index < node.peer.index:
                self._settle_pair(node, node.peer)
            if not node.status:
                self._settle_vague(node)

    def _settle_pair(self, first: Node, second: Node) -> None:
        """A pipe that brought only what the process wrote to it is not an input."""
        a, b = self.stream(first), self.stream(second)
        only_own = a.bytes_read <= b.bytes_written and b.bytes_read <= a.bytes_written
        if only_own and (a.bytes_read or b.bytes_read or not (first.is_shared or second.is_shared)):
            for node in (first, second):
                node.kind, node.messages = layout.NODE_PIPE, []
                node.flags |= layout.NODE_OWN

    @staticmethod
    def _settle_vague(node: Node) -> None:
        modes = {
            layout.NODE_DIRECTORY: stat.S_IFDIR | 0o755,
            layout.NODE_LINK: stat.S_IFLNK | 0o777,
        }
        node.status = made_up_status(modes.get(node.kind, stat.S_IFREG | 0o644), 2**31 + node.index)
        if node.kind == layout.NODE_FILE:
            node.size, node.messages = 1, [Message([], 1, flags=layout.MESSAGE_HOLE)]


def _content(event: Event) -> tuple[int, bytes]:
    return event.result, event.log[event.offset + layout.Event.size : event.offset + event.size]
