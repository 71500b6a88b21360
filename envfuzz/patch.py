"""The patch file format."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from envfuzz.errors import BadFileError

VERSION = 1

_ENTRY = re.compile(rb"PATCH id=#(\d{1,10}) len=(\d{1,10}) port=(\d{1,10}) src=(.*?) data=\n")
_TRAILER = re.compile(rb"^ENVFUZZ version=(\d{1,9})(?: recording=(\w+))?.*\s*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    message: int
    port: int
    source: str
    data: bytes


@dataclass(frozen=True)
class Patch:
    entries: tuple[Entry, ...]
    recording: str | None
    """The identity of its recording. A patch written by hand may leave it out."""

    def encode(self) -> bytes:
        parts = []
        for entry in self.entries:
            source = quote(os.fsencode(entry.source), safe="/:@[]+,=")
            head = f"PATCH id=#{entry.message} len={len(entry.data)} port={entry.port} src={source}"
            parts += [head.encode(), b" data=\n", entry.data, b"\n"]
        return b"".join(parts) + f"ENVFUZZ version={VERSION} recording={self.recording}\n".encode()


def read_patch(path: Path) -> Patch:
    try:
        return decode_patch(path.read_bytes())
    except OSError as error:
        raise BadFileError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadFileError(f"cannot read {path}: {error}") from None


def decode_patch(data: bytes) -> Patch:
    entries, offset = [], 0
    while head := _ENTRY.match(data, offset):
        offset = head.end() + int(head[2])
        if data[offset : offset + 1] != b"\n":
            raise ValueError(
                f"message #{int(head[1])} is not {int(head[2])} bytes long, as it says"
            )
        source = os.fsdecode(unquote_to_bytes(head[4]))
        entries.append(Entry(int(head[1]), int(head[3]), source, data[head.end() : offset]))
        offset += 1
    trailer = _TRAILER.search(data, offset)
    if trailer and int(trailer[1]) > VERSION:
        raise ValueError(f"it is a patch of version {int(trailer[1])}: upgrade env-fuzz to read it")
    if not entries:
        raise ValueError("it is not a patch: it does not start with a PATCH line")
    if data[offset : trailer.start() if trailer else None].strip():
        raise ValueError(f"it is damaged or cut short at byte {offset}")
    return Patch(tuple(entries), trailer[2].decode() if trailer and trailer[2] else None)
