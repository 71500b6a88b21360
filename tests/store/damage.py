"""Seeded damage to files, and to the log inside a recording."""

import gzip
import struct

from driver import opened

from envfuzz.world.events import events

VALUES = [0, 1, 2, 6, 8, 127, 255, 4096, 2**31 - 1, 2**31, 2**32 - 1, 2**47, 2**63, 2**64 - 1]


def damaged(data, generator):
    data, at = bytearray(data), generator.randrange(len(data))
    way = generator.randrange(4)
    if way == 0:
        del data[at:]
    elif way == 1:
        del data[at : at + generator.randint(1, 8)]
    elif way == 2:
        data[at:at] = generator.choice([b"\0", b"\xff", b"\n", b"9" * 30, b" ", b"-", b'"', b"\\"])
    else:
        data[at] = generator.randrange(256)
    return bytes(data)


def damaged_logs(path, generator):
    """Versions of a recording with a right checksum, each with one wrong field in one event."""
    log, capture = opened(path.parent).log, gzip.decompress(path.read_bytes())
    every = [e for e in events(log) if log[e.offset : e.offset + e.size] in capture]
    kinds = {(event.kind, event.number): event for event in every}
    while True:
        event = generator.choice(list(kinds.values()))
        start = capture.index(log[event.offset : event.offset + event.size])
        form, at = generator.choice("BHIQ"), generator.randrange(min(event.size, 128))
        size, copy = struct.calcsize(form), bytearray(capture)
        struct.pack_into(form, copy, start + at - at % size, generator.choice(VALUES) % 256**size)
        yield gzip.compress(copy, 1)
