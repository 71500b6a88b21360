"""Registers as gdb numbers them for x86-64 Linux when it is told nothing else."""

from typing import NamedTuple

from envfuzz.debug.inspection import CONTEXT, Inspection, Thread

_GENERAL = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp"]
_GENERAL += [*(f"r{number}" for number in range(8, 16)), "rip"]
# cs, ss, ds, es, fs and gs.
_SEGMENTS = (0x33, 0x2B, 0, 0, 0, 0)
# Offsets in the XSAVE area.
_MXCSR, _X87, _XMM, _IN_USE = 24, 32, 160, 512
_SSE = 2


class _Register(NamedTuple):
    size: int
    address: int | None = None
    """Where the runtime keeps it."""
    value: int | None = None
    """Of one that it does not keep. With neither, it is unknown."""


def _registers(inspection: Inspection, thread: Thread) -> list[_Register]:
    is_running = thread == inspection.stop.threads[0]

    def vector(size: int, offset: int) -> _Register:
        return _Register(size, inspection.stop.vectors + offset if is_running else None)

    return [
        *(_Register(8, thread.address + 8 * CONTEXT.index(name)) for name in _GENERAL),
        _Register(4, thread.address + 8 * CONTEXT.index("eflags")),
        *(_Register(4, value=selector) for selector in _SEGMENTS),
        *(vector(10, _X87 + 16 * number) for number in range(8)),
        *(_Register(4, value=value) for value in (0x37F, 0, 0xFFFF, 0, 0, 0, 0, 0)),
        *(vector(16, _XMM + 16 * number) for number in range(16)),
        vector(4, _MXCSR),
        # orig_rax, fs_base and gs_base.
        *(_Register(8, value=value) for value in (2**64 - 1, thread.fs_base, 0)),
    ]


def read_registers(inspection: Inspection, thread: Thread) -> str:
    areas = {thread.address: 8 * len(CONTEXT), inspection.stop.vectors: _IN_USE}
    memory = {
        address: byte
        for start, size in areas.items()
        for address, byte in enumerate(inspection.read(start, size), start)
    }

    def spell(size: int, address: int | None, value: int | None) -> str:
        if address:
            return bytes(memory[address + index] for index in range(size)).hex()
        return "xx" * size if value is None else value.to_bytes(size, "little").hex()

    return "".join(spell(*each) for each in _registers(inspection, thread))


def write_register(inspection: Inspection, thread: Thread, number: int, data: bytes) -> bool:
    """A constant one takes any value and keeps its own, since gdb restores all after a call."""
    size, address, value = _registers(inspection, thread)[number]
    if not address:
        return value is not None
    in_use = inspection.stop.vectors + _IN_USE
    inspection.write(in_use, bytes([inspection.read(in_use, 1)[0] | _SSE]))
    return inspection.write(address, data[:size])
