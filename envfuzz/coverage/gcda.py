"""Adding up .gcda files, as gcc and clang write them."""

import operator
import struct
from collections.abc import Iterator
from dataclasses import dataclass

_MAGIC = b"adcg"
_ARCS, _OBJECT_SUMMARY, _PROGRAM_SUMMARY = 0x01A10000, 0xA1000000, 0xA3000000
# clang's program summary is two zeros and the number of runs. An older gcc's cannot be added up.
_CLANG_SUMMARY_SIZE = 12
_RECORD = struct.Struct("<Ii")


@dataclass
class _Record:
    tag: int
    code: str
    """Of struct, for each of its numbers."""
    numbers: list[int]

    @property
    def is_additive(self) -> bool:
        is_short = 4 * len(self.numbers) == _CLANG_SUMMARY_SIZE
        return self.tag in (_ARCS, _OBJECT_SUMMARY) or (self.tag == _PROGRAM_SUMMARY and is_short)


class Profile:
    """The counts of one object file. Raises ValueError for what is no whole .gcda file."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(_MAGIC) or len(data) < 12:
            raise ValueError("it is not gcov's data")
        # From gcc 12 on, the header has a checksum and lengths are in bytes. "B22*" is 12.2.
        is_recent = data[4:8][::-1] >= b"B2"
        self._unit = 1 if is_recent else 4
        self._header = data[: 16 if is_recent else 12]
        try:
            self._records = list(self._read(data))
        except struct.error:
            raise ValueError("it is cut short") from None

    def _read(self, data: bytes) -> Iterator[_Record]:
        offset = len(self._header)
        while any(data[offset : offset + 4]):
            tag, length = _RECORD.unpack_from(data, offset)
            code, size = "Q" if tag == _ARCS else "I", abs(length) * self._unit
            count, offset = size // struct.calcsize(code), offset + _RECORD.size
            # A negative length stands for that many zeros.
            if length < 0:
                yield _Record(tag, code, [0] * count)
            else:
                yield _Record(tag, code, list(struct.unpack_from(f"<{count}{code}", data, offset)))
                offset += size

    def _shape(self) -> list[tuple[int, int]]:
        return [(each.tag, len(each.numbers) * each.is_additive) for each in self._records]

    def add(self, other: "Profile") -> None:
        if (self._header, self._shape()) != (other._header, other._shape()):
            raise ValueError("it is of another build than the first file of that name")
        for ours, theirs in zip(self._records, other._records, strict=True):
            if ours.is_additive and any(theirs.numbers):
                ours.numbers = list(map(operator.add, ours.numbers, theirs.numbers))

    def encode(self) -> bytes:
        parts = [self._header]
        for each in self._records:
            most = 256 ** struct.calcsize(each.code) - 1
            numbers = (min(number, most) for number in each.numbers)
            body = struct.pack(f"<{len(each.numbers)}{each.code}", *numbers)
            parts += [_RECORD.pack(each.tag, len(body) // self._unit), body]
        return b"".join(parts) + bytes(4 if self._unit == 1 else 8)
