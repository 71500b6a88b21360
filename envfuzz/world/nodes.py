"""Nodes and messages, as layout/world.h defines them for the runtime."""

from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.world.channels import Channel
from envfuzz.world.events import Event, Log

# Adjoining reads are one message up to this size, and a longer read is several.
MESSAGE_SIZE = 64 * 1024

ARGUMENTS, INSERTED, TLS = "argv://", "inserted://", "tls://"


@dataclass(slots=True)
class Message:
    pieces: list[tuple[int, int]]
    """Where its bytes are in the log: offset and size."""
    size: int
    event: int = -1
    """The offset of the event that received it."""
    arrival: int = 0
    snapshot_point: int = 0
    value: int = 0
    prompt: int = 0
    index: int = 0
    flags: int = 0
    is_input: bool = False
    """Whether changing it is something that the world outside could do."""
    was_read: bool = True
    made: bytes | None = None
    """Its bytes, if they are not in the log."""
    weight: int = 0
    limit: int | None = None
    """The size that the user lets it grow to."""
    encoded: bytes = b""
    inserted: int = 0
    first_decoded: int = 0
    next_decoded: int = 0

    def data(self, log: Log) -> bytes:
        if self.made is not None:
            return self.made
        return b"".join(log[offset : offset + size] for offset, size in self.pieces)


@dataclass(eq=False)
class Node:
    index: int
    kind: int
    name: str
    status: bytes = b""
    """A struct stat. Empty while the node is known only to exist."""
    channel: Channel | None = None
    flags: int = 0
    target: str | None = None
    path: str = ""
    """From the machine's root, if the process got it from another."""
    opened_as: str = ""
    """Names it where /proc could not, as after chroot."""
    size: int = 0
    binary: str | None = None
    peer: "Node | None" = None
    is_shared: bool = False
    """Whether a child has inherited it."""
    writers: list[int] = field(default_factory=list)
    """The numbers of the other processes that wrote to the other end of this pipe or pair."""
    sharer: int = 0
    """The number of the process that gave them that, by forking."""
    maker: int = 0
    socket: tuple[int, int, int] = (0, 0, 0)
    """The domain, type and protocol that it was asked for with."""
    bound: bytes = b""
    connected: bytes = b""
    bind_result: int = 0
    connect_result: int = 0
    messages: list[Message] = field(default_factory=list)
    number: int = 0
    """Among the nodes of all worlds, as `index` is among those of its own."""
    first_number: int = 0
    """Of its first message."""
    outer: "Node | None" = None
    """The source that it is decoded from, or inserted into."""
    decrypted: "Node | None" = None
    inserted: "Node | None" = None
    repeats: "Node | None" = None
    """The first answer in which a terminal said the same of itself."""

    @property
    def can_grow(self) -> bool:
        return not self.flags & (layout.NODE_FIXED_SIZE | layout.NODE_TERMINAL)

    @property
    def has_packets(self) -> bool:
        return self.kind == layout.NODE_SOCKET and self.socket[1] != 1


@dataclass
class Answer:
    number: int
    arrival: int
    event: Event
    node: Node | None = None
    path: str | None = None
    content: Node | None = None
    """Holds the buffer that the call fills, if that is an input."""


@dataclass(frozen=True)
class Name:
    since: int
    node: Node | int
    """With links followed, or a negative errno."""
    link: Node | None = None
