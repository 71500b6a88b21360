/* Each function calls getppid from an awkward place. */
    .text
    .globl between_targets, after_new_instruction, after_bad_bytes, keeps_state
    .type between_targets, @function
between_targets:
    mov $110, %eax
    test %rsp, %rsp
    jz 2f
    jnz 1f
    nop
1:  syscall
2:  ret
    .size between_targets, . - between_targets

    .type after_new_instruction, @function
after_new_instruction:
    mov $110, %eax
    test %rsp, %rsp
    jnz 1f
    .byte 0x62, 0xf5, 0x7c, 0x48, 0x58, 0x05, 0x0f, 0x05, 0, 0 /* vaddph with a RIP operand */
    syscall
    ret
1:  .byte 0x0f, 0x1c, 0xc0      /* a reserved no-op */
    syscall
    ret
    .size after_new_instruction, . - after_new_instruction

    .type after_bad_bytes, @function
after_bad_bytes:
    mov $110, %eax
    jmp 1f
    .byte 0x06, 0x48, 0xb8      /* invalid, and then the start of a 10-byte instruction */
1:  syscall
    ret
    .size after_bad_bytes, . - after_bad_bytes

/* Returns 0 if the red zone, the flags, a vector register or an argument changed. */
    .type keeps_state, @function
keeps_state:
    mov $0x1122334455667788, %rdx
    mov %rdx, -8(%rsp)
    mov %rdx, -128(%rsp)
    movq %rdx, %xmm7
    vinsertf128 $1, %xmm7, %ymm7, %ymm7
    mov %rdx, %r8
    mov $110, %eax
    cmp %rdx, %rdx
    stc
    .globl state_site
state_site:
    syscall
    jnc 1f
    jne 1f
    vextractf128 $1, %ymm7, %xmm6
    movq %xmm6, %rsi
    .irp place, %rsi, %r8, -8(%rsp), -128(%rsp)
    cmp \place, %rdx
    jne 1f
    .endr
    vzeroupper
    ret
1:  xor %eax, %eax
    ret
    .size keeps_state, . - keeps_state
    .section .note.GNU-stack, "", @progbits
