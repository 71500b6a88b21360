"""Offering every `syscall` instruction to a handler, whose address is in the hook slot."""

from rewriter import Flow, Instruction, Rewrite, assemble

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
_LOAD_SIGRETURN = bytes.fromhex("48c7c00f000000")


def hook_syscalls(rewrite: Rewrite) -> None:
    """Apply this pass last: a handler that answers a call skips what was attached after it."""
    offer = assemble(_OFFER, slot=rewrite.hook_slot())
    for site in rewrite.instructions(Flow.SYSCALL):
        if _is_known_only_by_its_bytes(site):
            rewrite.leave_out(site, "unwinders recognise this signal restorer by its bytes")
        else:
            # libc makes calls with every signal blocked, when a trap would kill the process.
            rewrite.before(site, offer, may_trap=False)


def _is_known_only_by_its_bytes(site: Instruction) -> bool:
    previous = site.previous
    return previous is not None and previous.data == _LOAD_SIGRETURN and not site.in_signal_frame
