"""Piecing together what a file held before the process wrote to it."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.world.nodes import MESSAGE_SIZE, Message

# Joined pieces have to be copied, so further into a file they stay as they were read.
_JOINED_LIMIT = 16 << 20
_ALL = 1 << 63
BLANK = -_ALL
"""In place of an offset in the log: the bytes are zeros."""


class Ranges:
    """A set of integers, as sorted boundaries: start, end, start, end."""

    def __init__(self) -> None:
        self._edges: list[int] = []

    def gaps(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts of a range that are not in the set."""
        low, high = bisect.bisect_right(self._edges, start), bisect.bisect_left(self._edges, end)
        cuts = [start, *self._edges[low:high], end][low % 2 :]
        return ((a, b) for a, b in zip(cuts[::2], cuts[1::2], strict=False) if a < b)

    def add(self, start: int, end: int) -> None:
        low, high = bisect.bisect_left(self._edges, start), bisect.bisect_right(self._edges, end)
        if start < end:
            self._edges[low:high] = [start] * (1 - low % 2) + [end] * (1 - high % 2)


class _Piece(NamedTuple):
    offset: int
    size: int
    in_log: int
    was_read: bool


class Image:
    def __init__(self, size: int, found_at: int, is_input: bool) -> None:
        self.initial_size = self.size = size
        self.found_at = found_at
        self.snapshot_point = -1
        """The first event that could show the program the file's size or content."""
        self.is_input = is_input
        self.is_written = False
        self._pieces: list[_Piece] = []
        self._copies: list[_Piece] = []
        self._read, self._settled = Ranges(), Ranges()

    @property
    def was_read(self) -> bool:
        return bool(self._pieces)

    def touch(self, index: int) -> None:
        if self.snapshot_point < 0:
            self.snapshot_point = self.found_at if self.is_written and self.found_at >= 0 else index

    def find(self, index: int) -> None:
        """The program has a descriptor of the file, which shows nothing yet."""
        if self.found_at < 0:
            self.found_at = index

    def read(self, offset: int, in_log: int, size: int) -> None:
        for start, end in list(self._settled.gaps(offset, offset + size)):
            self._pieces.append(_Piece(start, end - start, in_log + start - offset, True))
            self._read.add(start, end)
            self.initial_size = max(self.initial_size, end)
        self._settled.add(offset, offset + size)

    def end(self, offset: int) -> None:
        """A later, longer reading of a file in /proc does not continue this one."""
        self._settled.add(offset, _ALL)

    def copy(self, offset: int, in_log: int, size: int) -> None:
        """What the recorder saw, whether or not the program reads it."""
        if not self.is_written:
            self._copies.append(_Piece(offset, size, in_log, False))

    def write(self, offset: int, size: int) -> None:
        self._settled.add(min(offset, self.size), offset + size)
        self.size = max(self.size, offset + size)
        self.is_written = True

    def truncate(self, size: int) -> None:
        self._settled.add(min(size, self.size), _ALL)
        self.size = size
        self.is_written = True

    def messages(self) -> list[Message]:
        """End to end, they are the file."""
        for copy in self._copies:
            limit = min(copy.offset + copy.size, self.initial_size)
            for start, end in list(self._read.gaps(copy.offset, limit)):
                self._pieces.append(
                    _Piece(start, end - start, copy.in_log + start - copy.offset, False)
                )
                self._read.add(start, end)
        messages: list[Message] = []
        for piece in sorted(self._pieces):
            self._fill(messages, piece.offset, layout.MESSAGE_HOLE)
            if piece.in_log < 0:
                self._fill(messages, piece.offset + piece.size, layout.MESSAGE_ZEROS)
                continue
            for done in range(0, piece.size, MESSAGE_SIZE):
                size = min(MESSAGE_SIZE, piece.size - done)
                self._add(
                    messages, _Piece(piece.offset + done, size, piece.in_log + done, piece.was_read)
                )
        self._fill(messages, self.initial_size, layout.MESSAGE_HOLE)
        return messages

    def _add(self, messages: list[Message], piece: _Piece) -> None:
        last = messages[-1] if messages else None
        if (
            last
            and not last.flags
            and last.was_read == piece.was_read
            and last.size + piece.size <= MESSAGE_SIZE
            and piece.offset < _JOINED_LIMIT
        ):
            last.pieces.append((piece.in_log, piece.size))
            last.size += piece.size
            return
        message = Message([(piece.in_log, piece.size)], piece.size, value=piece.offset)
        message.snapshot_point, message.is_input, message.was_read = (
            self.found_at if self.snapshot_point < 0 else self.snapshot_point,
            self.is_input,
            piece.was_read,
        )
        messages.append(message)

    @staticmethod
    def _fill(messages: list[Message], end: int, flags: int) -> None:
        start = messages[-1].value + messages[-1].size if messages else 0
        if start < end:
            messages.append(Message([], end - start, value=start, flags=flags))
