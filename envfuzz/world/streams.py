"""Turning the reads of a socket, pipe or terminal into its queue of messages."""

import errno
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.world.events import Event
from envfuzz.world.nodes import MESSAGE_SIZE, Message, Node

_BURST_NANOSECONDS = 1_000_000
_LASTING_ERRORS = {errno.ECONNRESET, errno.ECONNREFUSED, errno.EIO, errno.ETIMEDOUT}


class Moment(NamedTuple):
    """A call, and the latest polls before it that found something and nothing."""

    event: Event
    index: int  # type: ignore[assignment]
    last_wait: int
    last_empty_wait: int


class Write(NamedTuple):
    index: int  # type: ignore[assignment]
    event: int
    """The offset of its event in the log, and then that of its bytes."""
    offset: int
    size: int
    destination: bytes


class Stream:
    def __init__(self, node: Node, created: int) -> None:
        self._node = node
        self.bytes_read = self.bytes_written = 0
        self.writes: list[Write] = []
        """Only of a socket, or of a pipe that the process has made."""
        self.plaintext_writes: list[tuple[int, bytes]] = []
        """Of a decrypted node, each with the number of bytes that had been read before it."""
        self.shut_at = -1
        """The offset of the event with which the program ended its writing."""
        self.created = self._last_use = created
        self._was_refused = False
        self._may_continue = False
        self._size_shown_at: int | None = None
        self._peeked = self._last_read_time = 0

    def write(self, index: int, size: int) -> None:
        self.bytes_written += size
        # Terminal input is not a reply to what the program wrote.
        self._last_read_time *= bool(self._node.flags & layout.NODE_TERMINAL)
        self._last_use, self._may_continue = index, False

    def show_size(self, index: int, has_any: bool) -> None:
        """FIONREAD has told the program how much is coming."""
        self._was_refused |= not has_any
        if has_any and self._size_shown_at is None:
            self._size_shown_at = index

    def fail(self, moment: Moment) -> None:
        if -moment.event.result in _LASTING_ERRORS:
            self.add(moment, Message([], 0, value=moment.event.result, flags=layout.MESSAGE_END))
        self._was_refused, self._may_continue, self._size_shown_at = True, False, None
        self._last_use = moment.index

    def read(self, moment: Moment, place: tuple[int, int], filled: bool, peeks: bool) -> None:
        """`filled` says that the buffer was too small to show where the input ended."""
        offset, size = place
        known = min(self._peeked, size)
        self._peeked = max(self._peeked, size) if peeks else self._peeked - known
        self.bytes_read += size - known
        last = self._node.messages[-1] if self._node.messages else None
        piece = (offset + known, size - known)
        if not size:
            self.add(moment, Message([], 0, flags=layout.MESSAGE_END))
        elif last and (known or (self._may_continue and last.size + size <= MESSAGE_SIZE)):
            last.pieces.append(piece)
            last.size += piece[1]
        else:
            self.add(moment, Message([piece], size, is_input=True))
        self._may_continue = filled and bool(size)
        self._last_use, self._size_shown_at = moment.index, None

    def receive(self, moment: Moment, place: tuple[int, int], index: int, peeks: bool) -> None:
        """A whole packet, which an earlier call may have peeked at."""
        message = Message([place], place[1], index=index, is_input=True)
        if self._peeked:
            first = self._node.messages[-1]
            first.pieces, first.size, first.event = [place], place[1], moment.event.offset
        else:
            self.add(moment, message)
        self._peeked = peeks
        self.bytes_read += place[1]

    def _came_with_previous(self, moment: Moment) -> bool:
        was_waited_for = self._was_refused or moment.last_empty_wait > self._last_use
        return not was_waited_for and moment.event.time - self._last_read_time < _BURST_NANOSECONDS

    def add(self, moment: Moment, message: Message) -> None:
        was_polled = moment.last_wait > self._last_use
        message.event = moment.event.offset
        message.prompt = self.bytes_written * (self._node.kind == layout.NODE_SOCKET)
        message.snapshot_point = (
            moment.index if self._size_shown_at is None else self._size_shown_at
        )
        message.arrival = min(
            moment.last_wait if was_polled else moment.index, message.snapshot_point
        )
        if came_with_previous := self._came_with_previous(moment):
            message.arrival = self._node.messages[-1].arrival
        # A person types no faster because the program looks for a key.
        is_later_key = self._node.flags & layout.NODE_TERMINAL and not came_with_previous
        self._last_read_time = moment.event.time
        if was_polled or self._was_refused or is_later_key:
            message.flags |= layout.MESSAGE_AWAITED
        self._node.messages.append(message)
        self._last_use, self._was_refused, self._size_shown_at = moment.index, False, None
