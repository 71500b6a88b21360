/* A signal restorer with no unwind rules, as in musl. */
    .text
    .globl subject
    .type subject, @function
subject:
    lea restorer(%rip), %rax
    ret

    .type restorer, @function
restorer:
    mov $15, %rax
    syscall
    .size restorer, . - restorer
    .section .note.GNU-stack, "", @progbits
