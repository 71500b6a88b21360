"""Walking the stack of a stopped thread, with no need of frame pointers."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz.debug.goroutines import goroutine_context, switches_stacks
from envfuzz.debug.inspection import Inspection, Registers, Trap, read_context
from envfuzz.debug.instructions import ends_in_call
from envfuzz.debug.places import Modules, Place
from envfuzz.engine import layout
from rewriter.elf.callframes import RBP, RETURN_ADDRESS, RSP, How, Row
from rewriter.elf.expressions import evaluate

FRAME_LIMIT = 2048
_WORDS_SEARCHED = 2048
_DWARF_ORDER = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"]
_DWARF_ORDER += [*(f"r{number}" for number in range(8, 16)), "rip"]
_SIGRETURNS = (b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05")
# From the kernel's struct rt_sigframe, after the return address: the registers, the processor's
# error code, and the signal, code and address of the siginfo.
_SIGNAL_FRAME = struct.Struct("<40x144s8xQ104xi4xi4xQ")

_Values = dict[int, int]


class Frame(NamedTuple):
    pc: int
    place: Place | None
    """Of its instruction: in a caller, the last byte of the call."""
    sp: int
    is_guess: bool = False
    """It was found by searching the stack, for want of an unwind table."""


class Interruption(NamedTuple):
    """A signal whose handler is on the stack."""

    depth: int
    """Of the frame that it interrupted."""
    trap: Trap
    registers: Registers


@dataclass
class Stack:
    frames: list[Frame] = field(default_factory=list)
    interruptions: list[Interruption] = field(default_factory=list)
    is_broken: bool = False
    """The last frame's return address has been overwritten."""


class Unwinder:
    def __init__(self, inspection: Inspection, modules: Modules) -> None:
        self._inspection, self._modules = inspection, modules
        self._places: dict[int, Place | None] = {}
        self._code: dict[int, bytes] = {}

    def place(self, address: int) -> Place | None:
        if address not in self._places:
            self._places[address] = self._modules.place(self._inspection.stop.code, address)
        return self._places[address]

    def _code_around(self, address: int) -> bytes:
        """Seven bytes before it, and nine from it on."""
        if address not in self._code:
            self._code[address] = self._inspection.read(address - 7, 16)
        return self._code[address]

    def follows_call(self, address: int) -> bool:
        return ends_in_call(self._code_around(address)[:7])

    def is_return_address(self, word: int | None) -> bool:
        return bool(word and self.place(word - 1) and self.follows_call(word))

    def _is_sigreturn(self, address: int) -> bool:
        return self._code_around(address)[7:].startswith(_SIGRETURNS)

    def _word(self, address: int) -> int:
        if (word := self._inspection.word(address % 2**64)) is None:
            raise LookupError(address)
        return word

    def unwind(self, registers: Registers, trap: Trap | None = None) -> Stack:
        stack, values = Stack(), _by_number(registers)
        is_caller = is_guess = False
        while len(stack.frames) < FRAME_LIMIT:
            pc, sp = values[RETURN_ADDRESS], values[RSP]
            place = self.place(pc - is_caller)
            stack.frames.append(Frame(pc, place, sp, is_guess))
            if switches_stacks(place) and (
                left := goroutine_context(self._inspection, registers["r14"])
            ):
                values |= {RETURN_ADDRESS: left.pc, RSP: left.sp, RBP: left.bp}
                is_caller = is_guess = False
                continue
            row = place.module.call_frames.row(place.address) if place else None
            try:
                if not is_caller and trap and trap.is_memory and trap.access == "execute":
                    caller = values | {RSP: sp + 8, RETURN_ADDRESS: self._word(sp)}
                elif row:
                    caller = self._apply(row, values)
                else:
                    caller, is_guess = self._without_table(values)
            except (LookupError, ValueError):
                stack.is_broken = bool(row) and not is_guess
                break
            values, is_caller, pc = caller, True, caller.get(RETURN_ADDRESS, 0)
            if not pc:
                break
            raw = self._is_sigreturn(pc) and self._inspection.read(values[RSP], _SIGNAL_FRAME.size)
            if raw and len(raw) == _SIGNAL_FRAME.size:
                context, error, number, code, address = _SIGNAL_FRAME.unpack(raw)
                trap, registers = Trap(number, code, address, error), read_context(context)
                stack.interruptions.append(Interruption(len(stack.frames), trap, registers))
                values, is_caller = _by_number(registers), False
            elif row and place and place.module.is_heap_checker:
                # It is entered from loads and stores too, as though they were calls.
                continue
            elif not self.follows_call(pc) or values[RSP] == sp:
                # A coroutine's first function returns to the start of one that ends it.
                place = self.place(pc)
                is_start = bool(place and place.function and place == place.function_start)
                stack.is_broken = bool(row) and not is_guess and not is_start
                break
        return stack

    def _apply(self, row: Row, values: _Values) -> _Values:
        if row.expression:
            frame = evaluate(row.expression, values, self._word)
        else:
            frame = (values[row.base] + row.offset) % 2**64
        caller = values | {RSP: frame}
        for register, (how, number, expression) in row.rules.items():
            if how == How.AT_OFFSET:
                caller[register] = self._word(frame + number)
            elif how == How.IS_OFFSET:
                caller[register] = (frame + number) % 2**64
            elif how == How.IN_REGISTER:
                caller[register] = values[number]
            elif how == How.LOST:
                caller[register] = 0
            else:
                value = evaluate(expression, values, self._word, frame)
                caller[register] = self._word(value) if how == How.AT_EXPRESSION else value
        return caller

    def _without_table(self, values: _Values) -> tuple[_Values, bool]:
        """Go and JIT code keep frame pointers; musl has neither. Also says if it is a guess."""
        sp, bp, word = values[RSP], values[RBP], self._inspection.word
        above = word(bp + 8) if 0 <= bp - sp < 256 * layout.PAGE else None
        is_leaf = self.is_return_address(word(sp))
        if above and not is_leaf and (self.follows_call(above) or self._is_sigreturn(above)):
            return values | {RSP: bp + 16, RBP: self._word(bp), RETURN_ADDRESS: above}, False
        for at in range(sp, sp + 8 * _WORDS_SEARCHED, 8):
            found = self._word(at)
            if self.is_return_address(found) or (self.place(found) and self._is_sigreturn(found)):
                return values | {RSP: at + 8, RETURN_ADDRESS: found}, True
        raise LookupError(sp)

    def just_returned(self, sp: int) -> Frame | None:
        """The frame that ended at `sp`, known by a return address that its last call left."""
        for at in range(sp - 16, sp - 8 * 8 * _WORDS_SEARCHED, -8):
            word = self._inspection.word(at)
            if word and self.is_return_address(word) and (place := self.place(word - 1)):
                row = place.module.call_frames.row(place.address)
                if row and (row.base != RSP or at + 8 + row.offset == sp):
                    return Frame(word, place, at + 8, is_guess=True)
        return None


def _by_number(registers: Registers) -> _Values:
    return {number: registers[name] for number, name in enumerate(_DWARF_ORDER)}
