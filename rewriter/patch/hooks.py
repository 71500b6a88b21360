"""The code that has been attached to instructions, by listing offset."""

from array import array

import numpy as np

from rewriter._arrays import Array, view
from rewriter.analysis.listing import Listing
from rewriter.report import LeftOut
from rewriter.x86.assembly import Code, Shape

# When a hook runs.
BEFORE, INSTEAD, AFTER, TAKEN = 1, 2, 4, 8
ANY_HOOK = BEFORE | INSTEAD | AFTER | TAKEN
MAY_TRAP = 16


class Codes:
    """Many of `Code`, as columns."""

    def __init__(self) -> None:
        self.shapes: dict[Shape, int] = {}
        self.shape = array("q")
        self.first_target = array("q")
        self.targets = array("q")

    def add(self, code: Code) -> int:
        self.shape.append(self.shapes.setdefault(code.shape, len(self.shapes)))
        self.first_target.append(len(self.targets))
        self.targets.extend(code.targets)
        return len(self.shape) - 1

    def add_many(self, shape: Shape, targets: Array) -> Array:
        """One for each row of targets."""
        each = np.arange(len(targets))
        numbers = len(self.shape) + each
        _extend(self.shape, np.full_like(each, self.shapes.setdefault(shape, len(self.shapes))))
        _extend(self.first_target, len(self.targets) + len(shape.fields) * each)
        _extend(self.targets, targets)
        return numbers


def _extend(column: "array[int]", values: Array) -> None:
    column.frombytes(values.astype(np.int64).tobytes())


class Hooks:
    def __init__(self, listing: Listing) -> None:
        self.codes = Codes()
        self.marks = listing.new_map()  # the kinds of hook that an instruction has, and MAY_TRAP
        self.chained = listing.new_map()
        self.may_trap = False
        self.declined: list[LeftOut] = []
        self._rows = array("q")  # triples of kind, offset and code, in the order of attaching

    def __len__(self) -> int:
        return len(self._rows) // 3

    def add(self, kind: int, at: int, code: Code, may_trap: bool) -> None:
        self._rows.extend((kind, at, self.codes.add(code)))
        self.marks[at] |= kind | MAY_TRAP * may_trap
        self.may_trap |= may_trap

    def add_many(self, kinds: Array, at: Array, codes: Array) -> None:
        _extend(self._rows, np.stack([kinds, at, codes], axis=1))
        for kind in (BEFORE, INSTEAD, AFTER, TAKEN):
            view(self.marks)[at[kinds == kind]] |= kind

    def columns(self) -> tuple[Array, Array, Array]:
        """Each hook's kind, offset and code."""
        rows = np.array(self._rows, np.int64)
        return rows[0::3], rows[1::3], rows[2::3]
