/* Copies a large self-contained piece of its own code to fresh memory, and runs it there. */
    .text
    .globl subject
    .type subject, @function
subject:
    .cfi_startproc
    xor %edi, %edi
    mov $(blob_end - blob), %esi
    mov $7, %edx                /* PROT_READ | PROT_WRITE | PROT_EXEC */
    mov $0x22, %r10d            /* MAP_PRIVATE | MAP_ANONYMOUS */
    mov $-1, %r8
    xor %r9d, %r9d
    mov $9, %eax                /* mmap */
    syscall
    mov %rax, %rdi
    mov %esi, %ecx
    lea blob(%rip), %rsi
    rep movsb
    jmp *%rax
    .cfi_endproc

    .type blob, @function
blob:
    xor %eax, %eax
1:  add $6, %eax
    cmp $42, %eax
    jne 1b
    ret
    .fill 70000, 1, 0xcc
blob_end:

    .type described, @function
described:
    .cfi_startproc
    ret
    .cfi_endproc
    .section .note.GNU-stack, "", @progbits
