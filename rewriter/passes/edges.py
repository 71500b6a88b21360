"""Edge coverage: a counter of its own for each edge that no other counter implies.

Only conditional branches and entries need counters, since every other edge follows from them.
An edge into a block that nothing else reaches, and that is sure to end in a conditional branch,
needs none either: it ran exactly when one of that branch's edges did.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rewriter import Block, Code, Flags, Flow, Rewrite, assemble

_INCREMENT = "inc byte ptr [rip + $counter]"
_THROUGH_REGISTER = """
    movzx {register}, byte ptr [rip + $counter]
    lea {register}, [{register} + 1]
    mov byte ptr [rip + $counter], {low}
"""
_THROUGH_STACK = f"""
    lea rsp, [rsp - 128]
    push rax
    {_THROUGH_REGISTER.format(register="rax", low="al")}
    pop rax
    lea rsp, [rsp + 128]
"""
_JUMP_SIZE = 5
_LOW_BYTES = {"rax": "al", "rbx": "bl", "rcx": "cl", "rdx": "dl", "rsi": "sil", "rdi": "dil"}


class _Probe(NamedTuple):
    attach: Callable[..., None]
    site: int
    destination: int


def count_edges(rewrite: Rewrite) -> None:
    blocks = list(rewrite.blocks())
    probes = list(_choose_probes(rewrite, blocks))
    for block in blocks:
        rewrite.chain(block.address, block.end)
    for counter, probe in enumerate(probes, rewrite.counters(len(probes))):
        # A trap costs as much as a thousand counters, and any edge may be hot.
        probe.attach(probe.site, _counting(rewrite, probe.destination, counter), may_trap=False)


def _forks(block: Block) -> bool:
    return block.taken is not None and block.following is not None


def _choose_probes(rewrite: Rewrite, blocks: list[Block]) -> Iterator[_Probe]:
    implied = {
        block.address
        for block in blocks
        if _forks(block) and not block.may_leave and block.predecessors + block.is_entry == 1
    }
    for block in blocks:
        if block.is_entry and (block.may_leave or not _forks(block)):
            site = _entry_site(rewrite, block)
            if site is not None:
                yield _Probe(rewrite.before, site, site)
        if block.taken is not None and block.following is not None:
            if block.taken not in implied:
                yield _Probe(rewrite.when_taken, block.last, block.taken)
            if block.following not in implied:
                yield _Probe(rewrite.after, block.last, block.following)


def _entry_site(rewrite: Rewrite, block: Block) -> int | None:
    first = instruction = rewrite.instruction(block.address)
    if first.flow in (Flow.ENDBR, Flow.NOP) and block.last == block.address:
        return None  # It leads straight into the next block, and has no room for more.
    # Where no jump fits before a call, the call itself is the cheaper site.
    while instruction.flow is Flow.PLAIN and instruction.address != block.last:
        following = instruction.address + instruction.size
        if following - block.address >= _JUMP_SIZE:
            break
        instruction = rewrite.instruction(following)
    return instruction.address if instruction.flow is Flow.CALL else block.address


def _counting(rewrite: Rewrite, destination: int, counter: int) -> Code:
    if Flags.OTHERS not in rewrite.live_flags(destination):
        return assemble(_INCREMENT, counter=counter)
    if register := rewrite.dead_register(destination):
        low = _LOW_BYTES.get(register, f"{register}b")
        return assemble(_THROUGH_REGISTER.format(register=register, low=low), counter=counter)
    return assemble(_THROUGH_STACK, counter=counter)
