"""Reading the numbers that DWARF's unwind tables are made of."""

_SIZES = {0x0: 8, 0x2: 2, 0x3: 4, 0x4: 8, 0xA: 2, 0xB: 4, 0xC: 8}
_ULEB, _SLEB, _SIGNED, _PC_RELATIVE = 0x1, 0x9, 0x8, 0x10


class Cursor:
    """Raises ValueError at what it cannot read."""

    def __init__(self, data: bytes | memoryview, address: int = 0) -> None:
        self._data, self._start = data, address
        self.at = 0
        self.relative_fields: list[tuple[int, int]] = []
        """The offset and size of each PC-relative pointer that has been read."""

    @property
    def address(self) -> int:
        return self._start + self.at

    @property
    def is_at_end(self) -> bool:
        return self.at >= len(self._data)

    def take(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self._data):
            raise ValueError("the data is cut short")
        return bytes(self._data[self.at - size : self.at])

    def part(self, size: int) -> "Cursor":
        """The next bytes, which this cursor then skips."""
        start, self.at = self.at, self.at + size
        return Cursor(self._data[start : self.at], self._start + start)

    def integer(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.integer(1)
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def pointer(self, encoding: int) -> int:
        start, form = self.at, encoding & 0xF
        if form in (_ULEB, _SLEB):
            value = self.leb(form == _SLEB)
        elif form in _SIZES:
            value = self.integer(_SIZES[form], bool(form & _SIGNED))
        else:
            raise ValueError(f"unknown pointer encoding {encoding:#x}")
        if value and encoding & 0x70 == _PC_RELATIVE:
            self.relative_fields.append((start, self.at - start))
            value += self._start + start
        return value
