"""The capture file: a gzipped pcap that holds a manifest and the log in frames of its own."""

import gzip
import json
import mmap
import os
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

from envfuzz.errors import BadFileError
from envfuzz.store.manifest import Binary, Manifest
from envfuzz.store.packets import frame

VERSION = 1

_SNAP_LENGTH = 262144
_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _SNAP_LENGTH, 1)
_PACKET = struct.Struct("<IIII")
# The EtherType that IEEE 802 sets aside for experiments.
_OURS = frame(0x88B5, b"envfuzz ")
_VERSION, _MANIFEST, _LOG = b"V", b"M", b"L"
_CHUNK = 128 * 1024


def write_capture(
    path: Path,
    manifest: Manifest,
    log: bytes | mmap.mmap,
    views: Iterable[tuple[int, bytes]],
    epoch: int,
    level: int = 1,
) -> None:
    """`epoch` turns the times of events into times of day."""
    with gzip.open(path, "wb", compresslevel=level) as file:
        pending, last_time = bytearray(_FILE_HEADER), None

        def add(time: int, data: bytes) -> None:
            seconds, microseconds = divmod((time + epoch) // 1000, 10**6)
            pending.extend(_PACKET.pack(seconds, microseconds, len(data), len(data)) + data)
            if len(pending) >= _CHUNK:
                file.write(pending)
                pending.clear()

        for time, data in views:
            if last_time is None:
                add(time, _OURS + _VERSION + str(VERSION).encode())
            last_time = time
            add(time, data)
        if last_time is None:
            add(0, _OURS + _VERSION + str(VERSION).encode())
        for tag, content in ((_MANIFEST, _encode(manifest)), (_LOG, log)):
            for start in range(0, len(content), _CHUNK):
                add(last_time or 0, _OURS + tag + content[start : start + _CHUNK])
                if isinstance(content, mmap.mmap):
                    content.madvise(mmap.MADV_DONTNEED, start, _CHUNK)
        file.write(pending)


def _encode(manifest: Manifest) -> bytes:
    fields = asdict(manifest)
    for binary in fields["binaries"]:
        del binary["packed"], binary["moved"]
    return json.dumps(fields).encode()


def read_capture(path: Path, out: Path | None = None) -> tuple[Manifest, IO[bytes]]:
    """The log comes in a file of its own. Binaries packed in `out` replace the originals."""
    try:
        return _read(path, out or path.parent)
    except EOFError:
        cause = "it is cut short"
    except (zlib.error, gzip.BadGzipFile):
        cause = "it is damaged, or is not a gzip file"
    except (KeyError, TypeError, UnicodeError, json.JSONDecodeError):
        cause = "its manifest is damaged"
    except ValueError as error:
        cause = str(error)
    except OSError as error:
        cause = error.strerror or str(error)
    raise BadFileError(f"cannot read the recording {path}: {cause}")


def _read(path: Path, out: Path) -> tuple[Manifest, IO[bytes]]:
    manifest = bytearray()
    # Beside the recording there is room for it, which a temporary folder in memory may lack.
    try:
        log = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
    except OSError:
        log = tempfile.TemporaryFile()  # noqa: SIM115
    with gzip.open(path) as file:
        ours = _our_frames(file)
        tag, version = next(ours, (b"", b""))
        if tag != _VERSION or not version.isdigit():
            raise ValueError("it is a capture, but not one that env-fuzz made")
        if int(version) > VERSION:
            raise ValueError(f"it is of version {int(version)}: upgrade env-fuzz to read it")
        for tag, content in ours:
            if tag == _MANIFEST:
                manifest += content
            elif tag == _LOG:
                log.write(content)
    if not log.tell():
        raise EOFError
    log.flush()
    return _decode(manifest, out, log.tell()), log


def _decode(text: bytearray, out: Path, log_size: int) -> Manifest:
    fields = json.loads(text)
    manifest = Manifest(**fields | {"binaries": [_locate(b, out) for b in fields["binaries"]]})
    words = [manifest.identity, manifest.follow, *manifest.command]
    words += [word for binary in manifest.binaries for word in (binary.path, binary.sha256)]
    if b"\0" in b"".join(map(os.fsencode, words)) or manifest.process_count not in range(log_size):
        raise TypeError
    return manifest


def _locate(fields: dict[str, Any], out: Path) -> Binary:
    binary = Binary(fields["path"], fields["sha256"], bool(fields["hooked"]))
    copy = binary.place_in(out).absolute()
    return replace(binary, packed=copy) if copy.is_file() else binary


def _our_frames(file: gzip.GzipFile) -> Iterator[tuple[bytes, bytes]]:
    if file.read(len(_FILE_HEADER))[:4] != _FILE_HEADER[:4]:
        raise ValueError("it is not a pcap file")
    while head := file.read(_PACKET.size):
        size = _PACKET.unpack(head)[2] if len(head) == _PACKET.size else 1
        if size > _SNAP_LENGTH:
            raise ValueError("it is damaged")
        if len(data := file.read(size)) < size:
            raise EOFError
        if data.startswith(_OURS):
            yield data[len(_OURS) : len(_OURS) + 1], data[len(_OURS) + 1 :]
