"""Offering every `syscall` instruction to a handler, whose address is in the hook slot."""

from rewriter import Flow, Rewrite, assemble

# The kernel clobbers rcx and r11 anyway, so this needs no stack and changes no flag. The `notrack`
# prefix spares the handler an `endbr64`.
_OFFER = """
    mov rcx, [rip + $slot]
    jrcxz unhooked
    mov r11, rcx
    lea rcx, [rip + $resume]
    .byte 0x3e
    jmp r11
unhooked:
"""


def hook_syscalls(rewrite: Rewrite) -> None:
    """Apply this pass last: a handler that answers a call skips what was attached after it."""
    offer = assemble(_OFFER, slot=rewrite.hook_slot())
    for site in rewrite.instructions(Flow.SYSCALL):
        # libc makes calls with every signal blocked, when a trap would kill the process.
        rewrite.before(site, offer, may_trap=False)
