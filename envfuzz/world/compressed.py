"""Compressed streams within a process's input, each as a source of its own.

They are found by their own headers, so it does not matter what decodes them in the program.
"""

import bisect
import bz2
import itertools
import lzma
import posixpath
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from envfuzz.engine import layout
from envfuzz.world.events import Log
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process

_SCANNED_PER_SOURCE, _SCANNED_PER_PROCESS = 8 << 20, 32 << 20
_DECODED_PER_STREAM, _DECODED_PER_PROCESS = 4 << 20, 32 << 20
_STREAMS_PER_PROCESS = 256
_DEEPEST = 3
# Decoders take this much at a time, so that none can make far more than the limit at once.
_STEP = 256
_LENGTH_IN_BINARY, _LENGTH_IN_TEXT = 16, 1024
_SYSTEM = ("/usr/", "/lib/", "/etc/", "/var/lib/", "/var/cache/", "/proc/", "/sys/", "/dev/")


class _Format(NamedTuple):
    number: int
    header: bytes
    decoder: Callable[[], Any]


def _zstd() -> Any:
    import zstandard

    return zstandard.ZstdDecompressor().decompressobj()


_ZLIB_HEADERS = (
    re.escape(pair.to_bytes(2)) for pair in range(0, 0x8000, 31) if pair & 0x0F20 == 0x0800
)
_FORMATS = {
    "gzip": _Format(layout.COMPRESSION_GZIP, b"\x1f\x8b\x08", lambda: zlib.decompressobj(31)),
    "zstd": _Format(layout.COMPRESSION_ZSTD, b"\\(\xb5/\xfd", _zstd),
    "xz": _Format(layout.COMPRESSION_XZ, b"\xfd7zXZ\0", lzma.LZMADecompressor),
    "bzip2": _Format(layout.COMPRESSION_BZIP2, b"BZh[1-9]1AY&SY", bz2.BZ2Decompressor),
    "zlib": _Format(layout.COMPRESSION_ZLIB, b"|".join(_ZLIB_HEADERS), zlib.decompressobj),
    # It has no header, and is taken only if it fills its source.
    "deflate": _Format(layout.COMPRESSION_DEFLATE, b"(?!)", lambda: zlib.decompressobj(-15)),
}
SCHEMES = tuple(f"{name}://" for name in _FORMATS)
_HEADER = re.compile(b"|".join(each.header for name, each in _FORMATS.items() if name != "deflate"))


class _Stream(NamedTuple):
    scheme: str
    start: int
    end: int
    data: bytes


def add_compressed(process: Process, log: Log, add: Callable[[Node], None]) -> None:
    """`add` gives a new node its numbers. It comes to those nodes in turn."""
    scanned, decoded, count = _SCANNED_PER_PROCESS, _DECODED_PER_PROCESS, _STREAMS_PER_PROCESS
    command = " ".join(process.command)
    for node in process.nodes:
        if not _may_hold_streams(node, command):
            continue
        for first, messages in _pieces(node) if scanned > 0 else ():
            data = b"".join(message.data(log) for message in messages)
            scanned -= len(data)
            starts = [0, *itertools.accumulate(message.size for message in messages)]
            for stream in _streams(data):
                if (count := count - 1) < 0 or (decoded := decoded - len(stream.data)) < 0:
                    return
                head = bisect.bisect_right(starts, stream.start) - 1
                tail = bisect.bisect_left(starts, stream.end) - 1
                encoded = layout.Encoded.pack(
                    format=_FORMATS[stream.scheme].number,
                    first=node.first_number + first + head,
                    last=node.first_number + first + tail,
                    start=stream.start - starts[head],
                    end=stream.end - starts[tail],
                    size=stream.end - stream.start,
                    **_length_field(data[starts[head] : stream.start], stream.end - stream.start),
                )
                outer = messages[head]
                inner = process.new_node(layout.NODE_VIRTUAL, f"{stream.scheme}://{node.name}")
                point = min(each.snapshot_point for each in messages[head : tail + 1])
                message = Message([], len(stream.data), snapshot_point=point, is_input=True)
                message.made, message.encoded, message.was_read = (
                    stream.data,
                    encoded,
                    outer.was_read,
                )
                inner.outer, inner.messages = node, [message]
                add(inner)
                message.next_decoded, outer.first_decoded = outer.first_decoded, inner.first_number


def _may_hold_streams(node: Node, command: str) -> bool:
    if node.binary or node.decrypted or node.kind == layout.NODE_RANDOM:
        return False
    if node.kind == layout.NODE_VIRTUAL:
        return bool(node.outer) and node.name.count("://") <= _DEEPEST
    return not node.name.startswith(_SYSTEM) or posixpath.basename(node.name) in command


def _pieces(node: Node) -> Iterator[tuple[int, list[Message]]]:
    """The runs of messages that a stream could span, each with the position of its first."""
    first, size, run = 0, 0, list[Message]()
    for position, message in enumerate(node.messages):
        if (size := size + message.size * message.is_input) > _SCANNED_PER_SOURCE:
            break
        is_usable = message.is_input and message.size and message.snapshot_point >= 0
        if run and (node.has_packets or not is_usable):
            yield first, run
            run = []
        if is_usable:
            first = first if run else position
            run.append(message)
    if run:
        yield first, run


def _streams(data: bytes) -> Iterator[_Stream]:
    if (whole := _decode("deflate", data, 0)) and whole.end == len(data):
        yield whole
        return
    at = 0
    while found := _HEADER.search(data, at):
        scheme = next(name for name, each in _FORMATS.items() if re.match(each.header, found[0]))
        if stream := _decode(scheme, data, found.start()):
            yield stream
        at = stream.end if stream else found.start() + 1


def _decode(scheme: str, data: bytes, start: int) -> _Stream | None:
    decoder, parts, size = _FORMATS[scheme].decoder(), [], 0
    for at in range(start, len(data), _STEP):
        try:
            parts.append(decoder.decompress(piece := data[at : at + _STEP]))
        # Each library has an exception of its own for data that it cannot decode.
        except Exception:
            return None
        if (size := size + len(parts[-1])) > _DECODED_PER_STREAM:
            return None
        if decoder.eof:
            end = at + len(piece) - len(decoder.unused_data)
            return _Stream(scheme, start, end, b"".join(parts)) if size else None
    return None


def _length_field(before: bytes, size: int) -> dict[str, int]:
    """As a PNG chunk has one, or the head of an HTTP message."""
    near, far = before[-_LENGTH_IN_BINARY:], before[-_LENGTH_IN_TEXT:]
    for width in (4, 2):
        number = (size % 256**width).to_bytes(width)
        for order, field in {
            layout.NUMBER_BIG_ENDIAN: number,
            layout.NUMBER_LITTLE_ENDIAN: number[::-1],
        }.items():
            if size < 256**width and (at := near.rfind(field)) >= 0:
                return {
                    "length_distance": len(near) - at,
                    "length_width": width,
                    "length_format": order,
                }
    digits = [found.start() for found in re.finditer(rb"(?<!\d)%d(?!\d)" % size, far)]
    distance = len(far) - digits[-1] if digits else 0
    return {"length_distance": distance, "length_format": layout.NUMBER_DECIMAL}
