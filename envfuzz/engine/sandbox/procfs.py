"""What /proc says of processes and of the sockets that they listen on."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_TCP_LISTEN, _UDP_UNCONNECTED, _UNIX_ACCEPTS = "0A", "07", 0x10000
_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")


class Usage(NamedTuple):
    seconds: float
    """Of processor time, with that of the children that it has waited for."""
    memory: int
    parent: int


class Listener(NamedTuple):
    type: int
    address: tuple[str, int] | None
    """None for a Unix socket."""
    inode: int


class MappedFile(NamedTuple):
    start: int
    size: int
    offset: int
    path: str
    is_code: bool


def process_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _stat(path: str) -> list[bytes]:
    """The fields after the name. There are none if it has gone."""
    with contextlib.suppress(OSError), open(f"{path}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()
    return []


def usage_of(pid: int) -> Usage:
    if not (fields := _stat(f"/proc/{pid}")):
        return Usage(0, 0, 0)
    return Usage(sum(map(int, fields[11:15])) / _TICKS, int(fields[21]) * _PAGE, int(fields[1]))


def are_asleep(pids: Iterable[int]) -> bool:
    """Whether no thread of theirs runs, waits for a disk or is stopped for its tracer."""
    try:
        tasks = [f"/proc/{pid}/task/{t}" for pid in pids for t in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return False
    return all(_stat(task)[:1] not in ([b"R"], [b"D"], [b"t"], []) for task in tasks)


def is_asleep(pid: int, thread: int) -> bool:
    """Or gone."""
    return _stat(f"/proc/{pid}/task/{thread}")[:1] not in ([b"R"], [b"D"], [b"t"])


def _status(thread: int, name: str, base: int) -> int:
    text = Path(f"/proc/{thread}/status").read_bytes()
    return int(re.findall(rf"^{name}:\s*(\w+)".encode(), text, re.MULTILINE)[0], base)


def process_of(thread: int) -> int:
    return _status(thread, "Tgid", 10)


def blocks(thread: int, signal: int) -> bool:
    return bool(_status(thread, "SigBlk", 16) >> signal - 1 & 1)


def is_pending(thread: int, signal: int) -> bool:
    return bool((_status(thread, "SigPnd", 16) | _status(thread, "ShdPnd", 16)) >> signal - 1 & 1)


def mapped_files(thread: int) -> Iterator[MappedFile]:
    """Its mappings that have a name."""
    for row in Path(f"/proc/{thread}/maps").read_bytes().splitlines():
        extent, rights, offset, _, _, *path = row.split(maxsplit=5)
        start, end = (int(each, 16) for each in extent.split(b"-"))
        if path:
            yield MappedFile(
                start, end - start, int(offset, 16), os.fsdecode(path[0]), b"x" in rights
            )


def open_files(pid: int) -> dict[int, str]:
    names = {}
    with contextlib.suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                names[int(fd)] = os.readlink(f"/proc/{pid}/fd/{fd}")
    return names


def is_locked(pid: int, fd: int) -> bool:
    """Whether that open file holds a lock."""
    with contextlib.suppress(OSError):
        return b"\nlock:" in Path(f"/proc/{pid}/fdinfo/{fd}").read_bytes()
    return False


def _rows(pid: int, table: str) -> list[list[str]]:
    with contextlib.suppress(OSError):
        text = Path(f"/proc/{pid}/net/{table}").read_bytes().decode("latin-1")
        return [row.split() for row in text.split("\n")[1:] if row]
    return []


def listeners(pid: int) -> Iterator[Listener]:
    """Those of its network namespace. An address of all interfaces is given as loopback."""
    for table in ("tcp", "tcp6", "udp", "udp6"):
        is_tcp, family = "tcp" in table, socket.AF_INET6 if "6" in table else socket.AF_INET
        for row in _rows(pid, table):
            if row[3] == (_TCP_LISTEN if is_tcp else _UDP_UNCONNECTED):
                digits, port = row[1].split(":")
                words = struct.iter_unpack(">I", bytes.fromhex(digits))
                host = socket.inet_ntop(family, b"".join(struct.pack("<I", *w) for w in words))
                host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
                kind = socket.SOCK_STREAM if is_tcp else socket.SOCK_DGRAM
                yield Listener(kind, (host, int(port, 16)), int(row[9]))
    for row in _rows(pid, "unix"):
        # A path with a newline in it makes a row that is none.
        with contextlib.suppress(ValueError, IndexError):
            kind_number, has_name = int(row[4], 16), len(row) > 7
            if int(row[3], 16) & _UNIX_ACCEPTS or (kind_number == socket.SOCK_DGRAM and has_name):
                yield Listener(kind_number, None, int(row[6]))
