"""One instruction of the file being rewritten, as predicates see it."""

import enum

from rewriter.analysis.listing import Listing
from rewriter.x86 import decode


class Flow(enum.Enum):
    """How control leaves an instruction."""

    PLAIN = decode.PLAIN
    NOP = decode.NOP
    ENDBR = decode.ENDBR
    SYSCALL = decode.SYSCALL
    TRAP = decode.TRAP
    CALL = decode.CALL
    CALL_INDIRECT = decode.CALL_INDIRECT
    BRANCH = decode.BRANCH
    JUMP = decode.JUMP
    JUMP_INDIRECT = decode.JUMP_INDIRECT
    RETURN = decode.RETURN
    STOP = decode.STOP


class Flags(enum.Flag):
    """The status flags, in the two groups that `inc` and `dec` tell apart."""

    CARRY = decode.CARRY
    OTHERS = decode.OTHER_FLAGS


class Instruction:
    """Made by `Rewrite`. Its text is disassembled on demand, so `flow` is the cheaper test."""

    __slots__ = ("_at", "_listing")

    def __init__(self, listing: Listing, at: int) -> None:
        self._listing = listing
        self._at = at

    @property
    def address(self) -> int:
        """The link-time address, as `objdump` shows it."""
        return self._listing.address + self._at

    @property
    def offset(self) -> int:
        """In the file."""
        load = next(each for each in self._listing.segments[::-1] if each.address <= self.address)
        return load.offset + self.address - load.address

    @property
    def size(self) -> int:
        return self._listing.length[self._at]

    @property
    def data(self) -> bytes:
        return self._listing.data[self._at : self._at + self.size]

    @property
    def flow(self) -> Flow:
        return Flow(self._listing.flow[self._at])

    @property
    def mnemonic(self) -> str:
        """With any prefix, such as `lock add`; `(unknown)` if only the length is understood."""
        return self._listing.text(self._at)[0]

    @property
    def operands(self) -> str:
        """In Intel syntax."""
        return self._listing.text(self._at)[1]

    @property
    def target(self) -> int | None:
        """Where a direct call, jump or branch goes."""
        if self._listing.flow[self._at] not in decode.DIRECT:
            return None
        return self._listing.address + self._listing.target(self._at)

    @property
    def previous(self) -> "Instruction | None":
        """The instruction that falls through to this one."""
        at = self._listing.previous(self._at)
        return None if at is None else Instruction(self._listing, at)

    def __repr__(self) -> str:
        return f"<{self.address:#x}: {f'{self.mnemonic} {self.operands}'.strip()}>"
