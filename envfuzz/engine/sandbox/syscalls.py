"""The system calls that Python 3.9 has no function for."""

from __future__ import annotations

import ctypes
import os

SYS_PTRACE, SYS_CAPSET, SYS_PIVOT_ROOT = 101, 126, 155
SYS_MOUNT, SYS_UMOUNT2, SYS_TGKILL, SYS_SETNS = 165, 166, 234, 308
SYS_INOTIFY_ADD_WATCH, SYS_INOTIFY_INIT1 = 254, 294

_libc = ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: object, about: str | None = None) -> int:
    """Raises OSError, with `about` as its filename."""
    words = [
        ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments)
    ]
    result = _libc.syscall(*(os.fsencode(w) if isinstance(w, str) else w for w in words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), about)
    return int(result)
