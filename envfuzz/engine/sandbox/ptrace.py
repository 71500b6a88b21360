"""The requests of ptrace that the sandbox makes."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence

from .syscalls import SYS_PTRACE, syscall

CONT, SYSCALL, SEIZE, LISTEN = 7, 24, 0x4206, 0x4208
EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_STOP = 1, 2, 3, 4, 128

_PEEKDATA, _POKEDATA, _POKEUSER, _GETREGS = 2, 5, 6, 12
_GETEVENTMSG, _GETSIGINFO, _SETSIGINFO = 0x4201, 0x4202, 0x4203
_NAMES = ["r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx"]
_NAMES += ["rsi", "rdi", "orig_rax", "rip"]
_REGISTERS = struct.Struct(f"{len(_NAMES)}q80x")
_SIGINFO_SIZE = 128
# In struct user.
_DEBUG_REGISTERS, _DEBUG_CONTROL = 848, 7
BREAKPOINT_COUNT = 4


def request(number: int, thread: int, data: object = 0, address: int = 0) -> None:
    syscall(SYS_PTRACE, number, thread, address, data)


def _fetch(number: int, thread: int, size: int, address: int = 0) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    request(number, thread, buffer, address)
    return buffer.raw


def registers(thread: int) -> dict[str, int]:
    """With signs."""
    values = _REGISTERS.unpack(_fetch(_GETREGS, thread, _REGISTERS.size))
    return {name: values[index] for index, name in enumerate(_NAMES)}


def signal_info(thread: int) -> bytes:
    return _fetch(_GETSIGINFO, thread, _SIGINFO_SIZE)


def signal_code(thread: int) -> int:
    return int.from_bytes(signal_info(thread)[8:12], "little", signed=True)


def set_signal_info(thread: int, info: bytes) -> None:
    request(_SETSIGINFO, thread, ctypes.create_string_buffer(info))


def new_thread(thread: int) -> int:
    """The one that it has just cloned or forked."""
    return int.from_bytes(_fetch(_GETEVENTMSG, thread, 8), "little")


def peek(thread: int, address: int) -> bytes:
    return _fetch(_PEEKDATA, thread, 8, address)


def poke(thread: int, address: int, data: bytes) -> None:
    """Up to eight bytes."""
    word = data + peek(thread, address)[len(data) :]
    request(_POKEDATA, thread, int.from_bytes(word, "little", signed=True), address)


def set_breakpoints(thread: int, addresses: Sequence[int]) -> None:
    """In its debug registers, so the code stays as it is and other threads do not stop."""
    control = _DEBUG_REGISTERS + 8 * _DEBUG_CONTROL
    request(_POKEUSER, thread, 0, control)
    for index, address in enumerate(addresses):
        request(_POKEUSER, thread, address, _DEBUG_REGISTERS + 8 * index)
    request(_POKEUSER, thread, sum(1 << 2 * index for index in range(len(addresses))), control)
