"""Reading the event log."""

import mmap
import os
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple, Unpack

from envfuzz.engine import layout

AT_FDCWD, AT_SYMLINK_NOFOLLOW = -100, 0x100
FORKS = ("clone", "fork", "vfork")

Log = mmap.mmap | bytes

_EVENT = layout.Event.codec
_PART = layout.Part.codec
_HEAD = struct.Struct("<IBxH")
_ARGUMENTS = struct.Struct("<6Q")
# What has been read is dropped from memory in steps of this size.
_RESIDENT_LIMIT = 32 << 20


class Part(NamedTuple):
    argument: int
    shape: int
    direction: int
    index: int  # type: ignore[assignment]
    offset: int
    size: int


class Event(NamedTuple):
    log: Log
    offset: int
    size: int
    kind: int
    flags: int
    number: int
    process: int
    thread: int
    time: int
    result: int
    args: tuple[int, ...]

    def parts(self) -> Iterator[Part]:
        offset, end = self.offset + _EVENT.size, self.offset + self.size
        while offset < end:
            size, index, argument, form = _PART.unpack_from(self.log, offset)
            offset += _PART.size
            yield Part(argument, form // 4, form % 4, index, offset, size)
            offset += size + -size % 8

    def read(self, part: Part, limit: int | None = None) -> bytes:
        return self.log[part.offset : part.offset + min(part.size, limit or part.size)]

    def part(self, argument: int) -> Part | None:
        """The last of an argument: for a buffer that goes both ways, what the kernel left."""
        offset, end, found = self.offset + _EVENT.size, self.offset + self.size, None
        while offset < end:
            size, index, number, form = _PART.unpack_from(self.log, offset)
            offset += _PART.size
            if number == argument:
                found = argument, form // 4, form % 4, index, offset, size
            offset += size + -size % 8
        return found and Part._make(found)

    def data(self, argument: int) -> bytes:
        part = self.part(argument)
        return self.read(part) if part else b""

    def string(self, argument: int, start: int = 0) -> str:
        return os.fsdecode(self.data(argument)[start:].split(b"\0")[0])

    def strings(self, argument: int) -> list[str]:
        return [os.fsdecode(each) for each in self.data(argument).split(b"\0")[:-1]]

    def integer(self, argument: int) -> int:
        """The argument as a C int."""
        return (self.args[argument] + (1 << 31)) % (1 << 32) - (1 << 31)

    @property
    def failed(self) -> bool:
        return -4096 < self.result < 0


def events(log: Log, skipped_calls: Container[int] = (), start: int = 0) -> Iterator[Event]:
    """Every finished event of the recording that begins at `start`, but for EVENT_STORES.

    Calls with the skipped numbers cost little; that set may change.
    """
    head, call, size_of_log, offset = _HEAD.unpack_from, layout.EVENT_CALL, len(log), start
    stores = layout.EVENT_STORES
    while offset < size_of_log:
        start, stop = offset, min(offset + _RESIDENT_LIMIT, size_of_log)
        while offset < stop:
            size, kind, number = head(log, offset)
            if not size:
                return
            if kind and kind != stores and (kind != call or number not in skipped_calls):
                yield event_at(log, offset)
            offset += size
        if isinstance(log, mmap.mmap) and offset < size_of_log:
            log.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, offset - start)


def event_at(log: Log, offset: int) -> Event:
    *fields, arguments = _EVENT.unpack_from(log, offset)
    return Event._make((log, offset, *fields, _ARGUMENTS.unpack(arguments)))


def encode_event(*parts: bytes, **fields: Unpack[layout.EventFields]) -> bytes:
    body = b"".join(
        layout.Part.pack(size=len(data), argument=index) + data + bytes(-len(data) % 8)
        for index, data in enumerate(parts)
    )
    return layout.Event.pack(**fields | {"size": _EVENT.size + len(body)}) + body
