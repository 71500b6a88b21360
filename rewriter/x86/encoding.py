"""The layout of an instruction's bytes, for what capstone does not say or does not know."""

_PREFIXES = frozenset(b"\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3" + bytes(range(0x40, 0x50)))
_VEX2, _VEX3, _EVEX, _XOP, _ESCAPE = 0xC5, 0xC4, 0x62, 0x8F, 0x0F
_MAP_0F, _MAP_0F38, _MAP_0F3A = 1, 2, 3
_VECTOR_MAPS = (1, 2, 3, 5, 6)
_MAP_0F_WITH_IMMEDIATE = frozenset(b"\x70\x71\x72\x73\xc2\xc4\xc5\xc6")
# The groups and hint space of the two-byte map, which is where new instructions are put.
_MAP_0F_EXTENSIBLE = frozenset(b"\x01\x0d\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\xae\xc7")

MAX_LENGTH = 15


def opcode_offset(data: bytes, at: int) -> int:
    while data[at] in _PREFIXES:
        at += 1
    return at


def modrm_offset(data: bytes, at: int) -> int:
    """Where the ModRM byte is, in an instruction that has one."""
    at = opcode_offset(data, at)
    first = data[at]
    if first == _ESCAPE:
        return at + (3 if data[at + 1] in (0x38, 0x3A) else 2)
    if first == _VEX2:
        return at + 3
    if first == _VEX3 or (first == _XOP and data[at + 1] & 0x1F >= 8):
        return at + 4
    return at + (5 if first == _EVEX else 1)


def is_rip_relative(modrm: int) -> bool:
    return modrm & 0xC7 == 0x05


def extension_length(data: bytes, at: int) -> int:
    """The length of an instruction from the regular opcode maps, or 0 if it is not one.

    Each new extension of the instruction set lands in these maps, where the length follows from
    the layout alone, and none of their instructions branches.
    """
    start = opcode_offset(data, at)
    first, second = data[start], data[start + 1]
    if first == _ESCAPE and second in (0x38, 0x3A):
        opcode_map = _MAP_0F38 if second == 0x38 else _MAP_0F3A
    elif first == _VEX2 or (first == _ESCAPE and second in _MAP_0F_EXTENSIBLE):
        opcode_map = _MAP_0F
    elif first in (_VEX3, _EVEX):
        opcode_map = second & (0x1F if first == _VEX3 else 0x07)
    else:
        return 0
    if opcode_map not in _VECTOR_MAPS:
        return 0
    modrm = modrm_offset(data, at)
    has_immediate = opcode_map == _MAP_0F3A or (
        opcode_map == _MAP_0F and data[modrm - 1] in _MAP_0F_WITH_IMMEDIATE
    )
    length = modrm + _operand_length(data, modrm) + has_immediate - at
    return length if length <= MAX_LENGTH else 0


def _operand_length(data: bytes, modrm: int) -> int:
    mode, base = data[modrm] >> 6, data[modrm] & 7
    if mode == 3:
        return 1
    has_sib = base == 4
    if has_sib:
        base = data[modrm + 1] & 7
    return 1 + has_sib + (4 if base == 5 else 0, 1, 4)[mode]
