"""The plan: one file that tells a launch of the runtime all that it needs."""

import errno
import os
import struct
from collections.abc import Iterable

from envfuzz.engine import layout
from envfuzz.engine.tables import Tables


class Plan:
    """The runtime maps the file at a fixed address, so `add` returns real pointers."""

    def __init__(self, tables: Tables) -> None:
        self.fields: layout.PlanFields = {}
        self._data = bytearray(layout.Plan.size)
        self._add_tables(tables)

    @property
    def size(self) -> int:
        return len(self._data)

    def add(self, data: bytes, alignment: int = 8) -> int:
        self._data += bytes(-len(self._data) % alignment)
        address = layout.PLAN_ADDRESS + len(self._data)
        self._data += data
        return address

    def add_string(self, text: str) -> int:
        return self.add(os.fsencode(text) + b"\0", 1)

    def add_all(self, items: Iterable[bytes]) -> int:
        return self.add(b"".join(list(items)))

    def add_numbers(self, code: str, numbers: list[int]) -> int:
        return self.add(struct.pack(f"<{len(numbers)}{code}", *numbers))

    def write(self, fd: int, start: int = 0) -> None:
        """Writes the header, and what lies from `start` on."""
        self._data[: layout.Plan.size] = layout.Plan.pack(**self.fields | {"size": self.size})
        with open(fd, "wb", closefd=False) as file:
            file.seek(0)
            file.write(self._data[: layout.Plan.size])
            file.seek(start)
            file.write(memoryview(self._data)[start:])

    def cut(self, size: int) -> None:
        """Forgets what was added after the plan had this size."""
        del self._data[size:]

    def _add_tables(self, tables: Tables) -> None:
        row, argument = layout.CallRow, layout.Argument
        rows = [row.pack()] * layout.CALL_LIMIT
        for call in tables.calls.values():
            rows[call.number] = row.pack(
                name=self.add_string(call.name),
                treatment=call.treatment,
                result_type=call.result_type,
                argument_count=len(call.arguments),
                arguments=b"".join(argument.codec.pack(*each) for each in call.arguments),
            )
        numbers = tables.numbers()
        requests = sorted(
            (numbers[call], value, request) for (call, value), request in tables.requests.items()
        )
        errors = [
            self.add_string(describe_errno(code)) if code in errno.errorcode else 0
            for code in range(layout.ERROR_LIMIT)
        ]
        self.fields |= {
            "calls": self.add_all(rows),
            "errors": self.add_numbers("Q", errors),
            "request_count": len(requests),
            "requests": self.add_all(
                layout.RequestRow.pack(
                    name=self.add_string(request.name),
                    call=call,
                    value=value,
                    direction=request.direction,
                    size=request.size,
                )
                for call, value, request in requests
            ),
        }


def describe_errno(code: int) -> str:
    """As strace does."""
    return f"{errno.errorcode.get(code, code)} ({os.strerror(code)})"
