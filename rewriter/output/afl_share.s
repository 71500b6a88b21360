# Lay a part of the shared map over r9 counters at r8. The map is at r12 and has r13 bytes, of which
# r14 are used. One that is too small wraps round, and with a size of 0 the counters are only counted.
share:
    add r9, 4095
    and r9, -4096
    jz shared
    test r13, r13
    jz only_count
    mov rax, r14
    xor edx, edx
    div r13
    lea rdi, [r12 + rdx]
    neg rdx
    add rdx, r13
    cmp rdx, r9
    cmova rdx, r9
    xor esi, esi                    # an old size of 0 duplicates a shared mapping
    mov r10d, 3                     # MREMAP_MAYMOVE | MREMAP_FIXED
    mov eax, 25                     # mremap
    syscall
    add r8, rdx
    add r14, rdx
    sub r9, rdx
    jmp share
only_count:
    add r14, r9
shared:
    ret
