"""What triage needs to know of machine code."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import capstone

from envfuzz.debug.inspection import Registers
from envfuzz.debug.module import Module
from envfuzz.debug.places import Place

LONGEST_INSTRUCTION = 15
# A direct call, or an indirect one: by its ModRM byte, with as many bytes after it as that asks.
_CALL = re.compile(
    rb"(\xe8.{4}|\xff([\x10-\x13\x16\x17\xd0-\xd7]|[\x14\x50-\x53\x55-\x57].|\x54.."
    rb"|[\x15\x90-\x93\x95-\x97].{4}|[\x14\x94].{5}))\Z",
    re.DOTALL,
)
_STUB = re.compile(rb"(\xf3\x0f\x1e\xfa)?\xf2?\xff\x25")
_OFF_STACK = re.compile(r"(?<!fs:)\[(?!rsp|rbp -)")
_UPDATES = {"add", "or", "adc", "sbb", "and", "sub", "xor", "not", "neg", "inc", "dec"}


def ends_in_call(code: bytes) -> bool:
    return bool(_CALL.search(code))


def decode(code: bytes, address: int) -> capstone.CsInsn | None:
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    decoder.detail = True
    return next(decoder.disasm(code, address, 1), None)


def verb(instruction: capstone.CsInsn | None) -> str:
    """The mnemonic without its prefixes."""
    return str(instruction.mnemonic).split()[-1] if instruction else ""


def _sweep(module: Module, extent: range) -> Iterator[tuple[int, str, int | None]]:
    """Each instruction's address and verb, and the target if it is a direct branch."""
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    code = bytes(module.view(extent.start)[: len(extent)])
    for address, _, mnemonic, operand in decoder.disasm_lite(code, extent.start):
        name = mnemonic.split()[-1]
        is_direct = name.startswith(("j", "loop")) and operand.startswith("0x")
        yield address, name, int(operand, 16) if is_direct else None


@functools.lru_cache(4096)
def never_returns(function: Place) -> bool:
    """Whether it has no way out but a call, as abort and its wrappers have not."""
    extent = function.function
    return extent is not None and not any(
        name == "ret" or (name == "jmp" and (target is None or target not in extent))
        for _, name, target in _sweep(function.module, extent)
    )


def loop_heads(module: Module, function: range) -> set[int]:
    """The targets of its backward jumps."""
    jumps = ((address, target) for address, _, target in _sweep(module, function) if target)
    return {target for address, target in jumps if function.start <= target <= address}


def calls_stub(module: Module, return_address: int) -> bool:
    """Whether the call before it goes through the procedure linkage table."""
    call = bytes(module.view(return_address - 5)[:5])
    target = return_address + int.from_bytes(call[1:], "little", signed=True)
    return call.startswith(b"\xe8") and bool(_STUB.match(bytes(module.view(target)[:8])))


def wild_access(instruction: capstone.CsInsn, registers: Registers) -> tuple[str, int] | None:
    """How it uses which address, for the faults at which the processor does not say."""
    values = registers | {"rip": instruction.address + instruction.size}
    found = []
    for position, operand in enumerate(instruction.operands):
        if operand.type == capstone.CS_OP_MEM:
            memory = operand.mem
            base, index = (
                values.get(instruction.reg_name(number, ""), 0)
                for number in (memory.base, memory.index)
            )
            address = (base + index * memory.scale + memory.disp) % 2**64
            # Capstone has the direction of many vector moves wrong.
            may_store = "mov" in verb(instruction) or operand.access & capstone.CS_AC_WRITE
            is_store = position == 0 and may_store
            found.append(("write" if is_store else "read", address))
    return next((each for each in found if not is_canonical(each[1])), found[0] if found else None)


def is_canonical(address: int) -> bool:
    return address >> 47 in (0, 0x1FFFF)


def preemption_sites(module: Module, function: range) -> list[int]:
    """Its calls, and its accesses to memory off the stack."""
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    code = bytes(module.view(function.start)[: len(function)])
    return [
        address
        for address, _, mnemonic, operands in decoder.disasm_lite(code, function.start)
        if mnemonic.endswith("call")
        or (mnemonic not in ("lea", "nop") and _OFF_STACK.search(operands))
    ]


@dataclass(frozen=True)
class Operand:
    base: str
    """A register's name, or empty. rip stands for the instruction's own address."""
    index: str
    scale: int
    displacement: int
    size: int


def unlocked_update(place: Place) -> Operand | None:
    """The memory that the instruction loads and stores again with no lock, as `add` may."""
    found = decode(bytes(place.module.view(place.address)[:LONGEST_INSTRUCTION]), place.address)
    if not found or found.mnemonic not in _UPDATES or found.operands[0].type != capstone.CS_OP_MEM:
        return None
    memory = found.operands[0].mem
    base, index = (found.reg_name(number, "") for number in (memory.base, memory.index))
    displacement = memory.disp + found.size * (base == "rip")
    operand = Operand(base, index, memory.scale, displacement, found.operands[0].size)
    return None if memory.segment else operand
