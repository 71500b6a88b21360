"""A large program has ten million instructions, so the rewriter treats them a column at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def view(data: bytes | bytearray) -> Array:
    """The same memory, as an array of bytes."""
    return np.frombuffer(data, np.uint8)


def unaligned(data: bytes | bytearray, kind: str) -> Array:
    """The same memory, as a number of this kind at every offset."""
    return np.ndarray((max(len(data) - np.dtype(kind).itemsize + 1, 0),), kind, data, strides=(1,))


def ranges(starts: Array, sizes: Array) -> Array:
    """`range(start, start + size)` for each pair, end to end."""
    ends = np.cumsum(sizes, dtype=np.int64)
    shifts = np.repeat(starts - (ends - sizes), sizes)
    return shifts + np.arange(len(shifts))


def owners(sizes: Array) -> Array:
    """For each item of `ranges`, the index of its pair."""
    return np.repeat(np.arange(len(sizes)), sizes)
