"""The disassembler, behind a few bytes of record for each instruction."""

import struct
from array import array
from collections.abc import Iterator
from functools import cache

import capstone

from rewriter.x86.encoding import MAX_LENGTH, extension_length, is_rip_relative, modrm_offset

# How control leaves an instruction. Plain integers, since they are compared millions of times.
# The order matters: everything up to BRANCH can reach the next instruction.
PLAIN, NOP, ENDBR, SYSCALL, TRAP, CALL_INDIRECT, CALL, BRANCH = range(1, 9)
JUMP, JUMP_INDIRECT, RETURN, STOP, INVALID = range(9, 14)
DIRECT = (CALL, BRANCH, JUMP)

# Status flags in two groups, because `inc` changes all of them but the carry.
CARRY, OTHER_FLAGS = 1, 2
ALL_FLAGS = CARRY | OTHER_FLAGS
OVERWRITES = 2  # An effect holds the groups read, and above them the groups overwritten.

UNKNOWN_MNEMONIC = "(unknown)"
# Decoding may look this far past the last instruction.
SLACK = 2 * MAX_LENGTH + 2
# capstone decodes all it is given before returning, and starts afresh after each bad byte.
_BATCH = 2048

_FLOWS = {
    "nop": NOP,
    "endbr64": ENDBR,
    "syscall": SYSCALL,
    "call": CALL,
    "jmp": JUMP,
    "ret": RETURN,
    **dict.fromkeys(["int3", "int", "int1", "sysenter", "lcall"], TRAP),
    **dict.fromkeys(["loop", "loope", "loopne", "xbegin"], BRANCH),
    **dict.fromkeys(["hlt", "ud0", "ud1", "ud2", "ljmp", "retf", "retfq", "iretq"], STOP),
    # No user program holds these, so they show that the bytes are data.
    **dict.fromkeys(["insb", "insw", "insd", "outsb", "outsw", "outsd", "iret", "iretd"], INVALID),
}
_CONDITIONAL = ("j", "set", "cmov", "fcmov", "loop")
_READS_CARRY = {"adc", "sbb", "adcx", "rcl", "rcr", "cmc", "jb", "jae", "setb", "setae"}
_READS_ALL = {"adox", "lahf", "pushf", "pushfq", UNKNOWN_MNEMONIC}
_OVERWRITES_ALL = {
    *("add", "sub", "adc", "sbb", "cmp", "test", "and", "or", "xor", "neg", "xadd", "cmpxchg"),
    *("comiss", "comisd", "ucomiss", "ucomisd", "vcomiss", "vcomisd", "vucomiss", "vucomisd"),
    *("ptest", "vptest", "popcnt", "popfq"),
}

_read_rel32 = struct.Struct("<i").unpack_from
_capstone = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)


@cache
def _classify(mnemonic: str) -> tuple[int, int]:
    name = mnemonic.rpartition(" ")[2]
    flow = _FLOWS.get(name, BRANCH if name.startswith("j") else PLAIN)
    effect = 0
    if name in _READS_CARRY:
        effect = CARRY
    elif name in _READS_ALL or (name.startswith(_CONDITIONAL) and name != "jmp"):
        effect = ALL_FLAGS
    if name in _OVERWRITES_ALL:
        effect |= ALL_FLAGS << OVERWRITES
    elif name in ("inc", "dec"):
        effect |= OTHER_FLAGS << OVERWRITES
    return flow, effect


def instruction_starts(code: bytes) -> set[int] | None:
    """Their offsets, if the code is instructions from end to end."""
    sizes = {start: size for start, size, _, _ in _capstone.disasm_lite(code, 0)}
    return set(sizes) if sum(sizes.values()) == len(code) else None


class Decoder:
    """Decoded instructions as maps indexed by byte offset.

    A large library has ten million instructions, too many for an object each. Maps also let two
    readings of the same bytes stand side by side until one is shown to be code.
    """

    def __init__(self, data: bytes, address: int) -> None:
        self.data = data + bytes(SLACK)
        self.address = address
        self.size = len(data)
        self.length = self.new_map()  # 0 where no instruction has been decoded
        self.flow = self.new_map()
        self.effect = self.new_map()
        self.displacement = self.new_map()  # where in the instruction a RIP-relative field is
        self.branches = array("I")  # the instructions with a direct target
        self.rip_users = array("I")
        self.indirect_jumps = array("I")

    def new_map(self) -> bytearray:
        return bytearray(len(self.data))

    def sweep(self, at: int, stop: int) -> int:
        """Decode from `at` until `stop` or an instruction already decoded; return where."""
        length, flows, effects = self.length, self.flow, self.effect
        while at < stop:
            batch = self.data[at : min(stop + MAX_LENGTH, at + _BATCH)]
            start = at
            for _, size, mnemonic, operands in _capstone.disasm_lite(batch, 0):
                if at >= stop or length[at]:
                    return at
                flow, effects[at] = _classify(mnemonic)
                if flow >= CALL:
                    flow = self._note_transfer(at, size, flow, operands)
                if "ip" in operands:
                    self._note_rip_user(at)
                length[at] = size
                flows[at] = flow
                at += size
            if at == start:
                if length[at]:
                    return at
                at += self._decode_unknown(at)
        return at

    def target(self, at: int) -> int:
        """Where a direct call, branch or jump goes."""
        size = self.length[at]
        end = at + size
        if size < 5:
            return end + (self.data[end - 1] ^ 0x80) - 0x80
        distance: int = _read_rel32(self.data, end - 4)[0]
        return end + distance

    def is_short(self, at: int) -> bool:
        return self.length[at] < 5

    def referent(self, at: int) -> int:
        """What a RIP-relative operand names."""
        distance: int = _read_rel32(self.data, at + self.displacement[at])[0]
        return at + self.length[at] + distance

    def is_lea(self, at: int) -> bool:
        """For an instruction with a RIP-relative operand."""
        return self.data[at + self.displacement[at] - 2] == 0x8D and self.displacement[at] <= 3

    def text(self, at: int) -> tuple[str, str]:
        """The mnemonic and operands, in Intel syntax."""
        data = self.data[at : at + self.length[at]]
        for _, _, mnemonic, operands in _capstone.disasm_lite(data, self.address + at, 1):
            return mnemonic, operands
        return UNKNOWN_MNEMONIC, ""

    def starts(self, at: int, stop: int) -> Iterator[int]:
        while at < stop and self.length[at]:
            yield at
            at += self.length[at]

    def _note_transfer(self, at: int, size: int, flow: int, operands: str) -> int:
        if flow not in DIRECT:
            return flow
        if operands[0].isdigit():
            # Intel and AMD disagree on a branch with a 16-bit operand, so no compiler emits one.
            if self.data[at] == 0x66 and size < 8:
                return INVALID
            self.branches.append(at)
            return flow
        if flow == CALL:
            return CALL_INDIRECT
        self.indirect_jumps.append(at)
        return JUMP_INDIRECT

    def _note_rip_user(self, at: int) -> None:
        modrm = modrm_offset(self.data, at)
        if is_rip_relative(self.data[modrm]):
            self.displacement[at] = modrm + 1 - at
            self.rip_users.append(at)

    def _decode_unknown(self, at: int) -> int:
        size = extension_length(self.data, at)
        self.length[at] = size or 1
        self.flow[at] = PLAIN if size else INVALID
        self.effect[at] = ALL_FLAGS
        if size:
            self._note_rip_user(at)
        return size or 1
