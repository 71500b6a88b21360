"""Seeing a deadlock in a real process, from the calls that its threads wait in."""

from __future__ import annotations

import os
import struct
from pathlib import Path

_FUTEX = "202"
_COMMAND_BITS = 0x7F
_LOCK_PI, _WAIT_BITSET, _LOCK_PI2 = 6, 9, 13
_TID_BITS = 0x3FFFFFFF
# In glibc's pthread_mutex_t and pthread_rwlock_t.
_OWNER, _WRITER, _FIRST_FUTEX, _WRITE_LOCKED = 8, 24, 8, 3


def has_deadlock(pid: int) -> bool:
    """Whether the holders of locks form a cycle, or all of its threads wait for each other."""
    try:
        threads = [int(name) for name in os.listdir(f"/proc/{pid}/task")]
        waits = {each: _holder(pid, each) for each in threads if not _has_exited(pid, each)}
    except OSError:
        return False
    for first in waits:
        holder = waits[first]
        for _ in waits:
            if holder == first:
                return True
            holder = waits.get(holder) if holder else None
    return bool(waits) and None not in waits.values()


def _has_exited(pid: int, thread: int) -> bool:
    return Path(f"/proc/{pid}/task/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] == b"Z"


def _holder(pid: int, thread: int) -> int | None:
    """None unless it sleeps on a futex with no timeout. Then what may be the id of a holder."""
    folder = Path(f"/proc/{pid}/task/{thread}")
    number, *arguments = (folder / "syscall").read_text().split()
    if number != _FUTEX or (folder / "stat").read_bytes().rpartition(b") ")[2][:1] != b"S":
        return None
    word, operation, expected, timeout = (int(each, 16) for each in arguments[:4])
    if timeout:
        return None
    operation &= _COMMAND_BITS
    if operation == _WAIT_BITSET:
        if expected != _WRITE_LOCKED:
            return 0
        word += _WRITER - _FIRST_FUTEX - word % 8
    elif operation not in (_LOCK_PI, _LOCK_PI2):
        word += _OWNER
    with open(folder / "mem", "rb", buffering=0) as memory:
        return int(struct.unpack("<I", os.pread(memory.fileno(), 4, word))[0] & _TID_BITS)
