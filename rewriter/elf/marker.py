"""The note by which a rewritten file is recognised, on disk or in memory."""

import struct
from typing import NamedTuple

from rewriter.elf.image import NOTE, Image

_OWNER = b"rewriter"
_TYPE = 1
_FIELDS = struct.Struct("<5Q")
_PREFIX = NOTE.pack(len(_OWNER) + 1, _FIELDS.size, _TYPE) + _OWNER + bytes(4)

FIELDS_OFFSET = len(_PREFIX)
# A library's dynamic section points at the fields too: start-up code has only the link map.
DT_MARKER = 0x6F727772


class Marker(NamedTuple):
    """Link-time addresses and counts, each 0 if the file has no such thing."""

    hook_slot: int
    counters: int
    counter_count: int
    traps: int
    trap_count: int

    def note(self) -> bytes:
        return _PREFIX + _FIELDS.pack(*self)


def read_marker(image: Image) -> Marker | None:
    for note in image.notes():
        if (note.owner, note.type) == (_OWNER, _TYPE) and len(note.data) >= _FIELDS.size:
            return Marker(*_FIELDS.unpack_from(note.data))
    return None
