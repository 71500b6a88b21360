"""Finding where a switch of threads could matter: calls, and accesses to memory off the stack."""

import numpy as np

from rewriter._arrays import Array, view
from rewriter.output.regions import SiteFlag
from rewriter.rewrite import Rewrite
from rewriter.x86.decode import CALL, CALL_INDIRECT, PLAIN

# struct preemption_site of the runtime.
SITE = np.dtype(
    [("address", "<u4"), ("copy", "<u4")]
    + [(name, "u1") for name in ("flags", "modrm_offset", "length", "rex")]
)

_MOST_PREFIXES = 4
_RSP, _RBP = 4, 5


def _among(spans: str) -> Array:
    """A table by opcode, from opcodes and ranges of them in hex."""
    table = np.zeros(256, bool)
    for span in spans.split():
        table[int(span[:2], 16) : int(span[-2:], 16) + 1] = True
    return table


_PREFIXES = _among("26 2e 36 3e 64-67 f0 f2 f3")
_ACCESSES = _among(
    "00-03 08-0b 10-13 18-1b 20-23 28-2b 30-33 38-3b 63 69 6b 80 81 83-8b c0 c1 c6 c7 d0-d3 d8-df "
    "f6 f7 fe ff"
)
_WRITES = _among("00 01 08 09 10 11 18 19 20 21 28 29 30 31 86-89 c0 c1 c6 c7 d0-d3")
_ACCESSES_0F = _among("10-17 28-2f 40-76 78-7f 90-9f a3-a5 ab-ad af-b1 b3 b6-b8 ba-c7 d0-fe")
_WRITES_0F = _among("11 13 17 29 2b 7e 7f 90-9f ab b0 b1 b3 ba bb c0 c1 c3 c7 d6 e7")


def find_preemption_sites(rewrite: Rewrite) -> Array:
    """As SITE, by address, with no copies yet."""
    listing = rewrite._listing
    data, at = view(listing.data), listing.code_starts()
    at = at[np.isin(view(listing.flow)[at], (PLAIN, CALL, CALL_INDIRECT))]
    at = at[(view(listing.fixed)[at] == 0) & (listing.address + at < 2**32)]
    at = at[~rewrite.are_in_sanitizer(listing.address + at)]
    is_call = view(listing.flow)[at] != PLAIN

    start, is_locked, has_fs = at.copy(), np.zeros(len(at), bool), np.zeros(len(at), bool)
    for _ in range(_MOST_PREFIXES):
        is_locked |= data[start] == 0xF0
        has_fs |= data[start] == 0x64
        start += _PREFIXES[data[start]]
    rex, opcode_map, opcodes = _opcodes(data, start)
    opcode, modrm = data[opcodes], data[opcodes + 1]
    has_operand = np.select(
        [opcode_map == 0, opcode_map == 1], [_ACCESSES[opcode], _ACCESSES_0F[opcode]], True
    )
    is_access = has_operand & (modrm < 0xC0) & ~_is_private(data, opcodes + 1, rex, has_fs)
    writes = np.where(
        opcode_map == 0, _writes(opcode, modrm >> 3 & 7), (opcode_map == 1) & _WRITES_0F[opcode]
    )
    is_atomic = is_locked | ((opcode_map == 0) & (opcode | 1 == 0x87))

    sites = np.zeros(len(at), SITE)
    sites["address"], sites["length"] = listing.address + at, view(listing.length)[at]
    sites["modrm_offset"], sites["rex"] = opcodes + 1 - at, rex
    flags = writes * SiteFlag.WRITES | is_atomic * SiteFlag.ATOMIC | has_fs * SiteFlag.USES_FS
    sites["flags"] = np.where(is_call, SiteFlag.CALLS, flags)
    return sites[is_call | is_access]


def _opcodes(data: Array, start: Array) -> tuple[Array, Array, Array]:
    """From after the legacy prefixes: the X and B bits of REX, the opcode's map and its offset."""
    has_rex = data[start] & 0xF0 == 0x40
    rex, start = data[start] * has_rex & 3, start + has_rex
    first, second = data[start], data[start + 1]
    is_escape = first == 0x0F
    forms = [first == 0xC5, first == 0xC4, first == 0x62, is_escape & (second | 2 == 0x3A)]
    named = second.astype(np.int64) & 3
    opcode_map = np.select([*forms, is_escape], [1, named, named, 2, 1], 0)
    opcodes = start + np.select([*forms, is_escape], [2, 3, 4, 2, 1], 0)
    return np.where(forms[1] | forms[2], ~second >> 5 & 3, rex), opcode_map, opcodes


def _is_private(data: Array, modrms: Array, rex: Array, has_fs: Array) -> Array:
    """A local variable, or a field of the thread's control block such as the stack's canary."""
    mode, has_sib = data[modrms] >> 6, data[modrms] & 7 == 4
    base = data[modrms + has_sib] & 7 | (rex & 1) << 3
    after = modrms + 1 + has_sib
    is_negative = np.where(mode == 1, data[after] >= 0x80, data[after + 3] >= 0x80)
    is_absolute = has_sib & (mode == 0) & (base == _RBP)
    is_local = (base == _RSP) | ((base == _RBP) & (mode != 0) & is_negative)
    return is_local | (has_fs & is_absolute & ~is_negative)


def _writes(opcode: Array, operation: Array) -> Array:
    """For the opcodes of one byte. In some, three bits of the ModRM byte choose the operation."""
    return (
        _WRITES[opcode]
        | ((opcode & 0xFC == 0x80) & (operation != 7))
        | ((opcode | 1 == 0xF7) & (operation | 1 == 3))
        | ((opcode | 1 == 0xFF) & (operation < 2))
        | ((opcode & 0xF9 == 0xD9) & np.isin(operation, (2, 3, 7)))
    )
