"""What each descriptor of each process leads to, as the log goes by."""

import fcntl
import os
import socket
import stat
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.world.events import Event

FIRST_MADE_UP_PORT = 20000
_MADE_UP_PORTS = 12000
_STATUS = struct.Struct("<QQ8xI12xQq32xqq")
_STDIO = ("stdio://stdin", "stdio://stdout", "stdio://stderr")
_ANONYMOUS = {"[eventpoll]": "epoll://", "[eventfd]": "event://"}
_CLOSE_RANGE_CLOEXEC = 4
_FIONBIO, _FIONCLEX, _FIOCLEX = 0x5421, 0x5450, 0x5451


class Status(NamedTuple):
    """From a struct stat."""

    device: int
    inode: int
    mode: int
    special: int
    size: int
    seconds: int
    nanoseconds: int

    @property
    def identity(self) -> tuple[int, int]:
        return self.device, self.inode


def read_status(raw: bytes) -> Status:
    return Status._make(_STATUS.unpack_from(raw))


def internet_address(raw: bytes) -> tuple[bytes, int] | None:
    """The host and port of a struct sockaddr."""
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4], "big")
    if family == socket.AF_INET and len(raw) >= 8:
        return raw[4:8], port
    return (raw[8:24], port) if family == socket.AF_INET6 and len(raw) >= 24 else None


def address_name(raw: bytes) -> str:
    if address := internet_address(raw):
        host, port = address
        if len(host) == 4:
            return f"ip://{socket.inet_ntop(socket.AF_INET, host)}:{port}"
        return f"ip6://[{socket.inet_ntop(socket.AF_INET6, host)}]:{port}"
    path = b"@" + raw[3:].rstrip(b"\0") if raw[2:3] == b"\0" else raw[2:].split(b"\0")[0]
    return f"unix://{os.fsdecode(path)}"


@dataclass(eq=False)
class Channel:
    """An open file, which copies of a descriptor share. One sent with SCM_RIGHTS gets a new one."""

    note: Event
    serial: int
    name: str = ""
    """As a source of input."""
    connects: bool = False
    """Whether this side called connect."""
    surveys: list[Event] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.path = self.note.string(layout.DESCRIPTOR_PATH)
        self.status = read_status(self.note.data(layout.DESCRIPTOR_STAT))
        self.flags = self.note.args[layout.DESCRIPTOR_FLAGS]
        self.domain, self.type = self.note.args[
            layout.DESCRIPTOR_DOMAIN : layout.DESCRIPTOR_TYPE + 1
        ]
        self.readdress(self.note)

    def readdress(self, note: Event, asked_remote: bytes = b"") -> None:
        self.local = note.data(layout.DESCRIPTOR_LOCAL)
        self.remote = note.data(layout.DESCRIPTOR_REMOTE) or asked_remote
        self.service = self.remote if self.connects else self.local
        """The address that the service is known by."""
        if not self.name.startswith("stdio://"):
            self.name = self._source_name()

    @property
    def port(self) -> int:
        """Of its stream in the capture."""
        address = internet_address(self.service)
        return address[1] if address else FIRST_MADE_UP_PORT + self.serial % _MADE_UP_PORTS

    def _source_name(self) -> str:
        if self.domain == socket.AF_NETLINK:
            return f"netlink://{self.note.args[layout.DESCRIPTOR_PROTOCOL]}"
        if self.domain in (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX):
            return address_name(self.service)
        if stat.S_ISSOCK(self.status.mode):
            return f"socket://{self.domain}"
        if self.path.startswith("pipe:"):
            return f"pipe://{self.status.inode}"
        if self.path.startswith("anon_inode:"):
            kind = self.path.removeprefix("anon_inode:")
            return _ANONYMOUS.get(kind, f"event://{kind.strip('[]')}")
        path = self.path.removesuffix(" (deleted)")
        return f"memfd://{path[7:]}" if path.startswith("/memfd:") else path


class Slot(NamedTuple):
    channel: Channel
    closes_on_exec: bool


class Descriptors:
    """The descriptor tables of all processes."""

    def __init__(self, tables: Tables) -> None:
        self.of: dict[int, dict[int, Slot]] = {0: {}}
        self.last_call: dict[int, Event] = {}
        self._serial = 0
        numbers = tables.numbers()
        self._connect = numbers["connect"]
        self._readdressing = {numbers[name] for name in ("bind", "connect", "listen")}
        self._followers = {numbers[name]: self._dup for name in ("dup", "dup2", "dup3")}
        self._followers |= {numbers[name]: self._fork for name in ("clone", "fork", "vfork")}
        self._followers |= {
            numbers["close"]: self._close,
            numbers["close_range"]: self._close_range,
            numbers["fcntl"]: self._fcntl,
            numbers["ioctl"]: self._ioctl,
        }
        self._dup3 = numbers["dup3"]
        self.needed_calls = self._readdressing | set(self._followers)
        """The calls that `follow` has to see. It needs every other kind of event too."""

    def channel(self, event: Event, argument: int = 0) -> Channel | None:
        slot = self.of[event.process].get(event.integer(argument))
        return slot.channel if slot else None

    def follow(self, event: Event) -> None:
        table = self.of.setdefault(event.process, {})
        if event.kind == layout.EVENT_CALL:
            self.last_call[event.process] = event
            if not event.failed and event.number in self._followers:
                self._followers[event.number](event, table)
        elif event.kind == layout.EVENT_START:
            self.of[event.process] = {fd: s for fd, s in table.items() if not s.closes_on_exec}
        elif event.kind == layout.EVENT_DESCRIPTOR:
            self._note(event, table)
        elif event.kind == layout.EVENT_SURVEY and self._followers.get(event.number) == self._ioctl:
            table[event.args[0]].channel.surveys.append(event)

    def is_readdressing(self, note: Event) -> bool:
        """Whether a descriptor note is about a socket that was there already."""
        call = self.last_call.get(note.process)
        return bool(call and call.number in self._readdressing and call.integer(0) == note.args[0])

    def _note(self, note: Event, table: dict[int, Slot]) -> None:
        fd, call = note.args[layout.DESCRIPTOR_NUMBER], self.last_call.get(note.process)
        if call and fd in table and self.is_readdressing(note):
            channel = table[fd].channel
            channel.connects |= call.number == self._connect
            channel.readdress(note, call.data(1) if call.number == self._connect else b"")
            return
        self._serial += 1
        channel = Channel(note, self._serial, _STDIO[fd] if not call and fd < len(_STDIO) else "")
        table[fd] = Slot(channel, bool(channel.flags & os.O_CLOEXEC))

    def _fork(self, event: Event, table: dict[int, Slot]) -> None:
        if child := event.args[5]:
            self.of[child] = dict(table)

    def _close(self, event: Event, table: dict[int, Slot]) -> None:
        table.pop(event.integer(0), None)

    def _close_range(self, event: Event, table: dict[int, Slot]) -> None:
        for fd in [fd for fd in table if event.args[0] % 2**32 <= fd <= event.args[1] % 2**32]:
            slot = table.pop(fd)
            if event.args[2] & _CLOSE_RANGE_CLOEXEC:
                table[fd] = Slot(slot.channel, True)

    def _dup(self, event: Event, table: dict[int, Slot]) -> None:
        closes = event.number == self._dup3 and bool(event.args[2] & os.O_CLOEXEC)
        if (channel := self.channel(event)) and event.result != event.integer(0):
            table[event.result] = Slot(channel, closes)

    def _fcntl(self, event: Event, table: dict[int, Slot]) -> None:
        channel, command = self.channel(event), event.integer(1)
        if channel and command in (fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC):
            table[event.result] = Slot(channel, command == fcntl.F_DUPFD_CLOEXEC)
        elif channel and command == fcntl.F_SETFD:
            table[event.integer(0)] = Slot(channel, bool(event.args[2] & fcntl.FD_CLOEXEC))
        elif channel and command == fcntl.F_SETFL:
            settable = os.O_APPEND | os.O_NONBLOCK
            channel.flags = channel.flags & ~settable | event.args[2] & settable

    def _ioctl(self, event: Event, table: dict[int, Slot]) -> None:
        channel, request = self.channel(event), event.integer(1)
        if channel and request in (_FIOCLEX, _FIONCLEX):
            table[event.integer(0)] = Slot(channel, request == _FIOCLEX)
        elif channel and request == _FIONBIO:
            channel.flags = channel.flags & ~os.O_NONBLOCK | os.O_NONBLOCK * any(event.data(2))
