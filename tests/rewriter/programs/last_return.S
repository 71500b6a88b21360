/* A function that is one byte long, at the very end of its section and segment. */
    .text
    .globl subject
    .type subject, @function
subject:
    lea last(%rip), %rax
    call *%rax
    mov flag(%rip), %rax
    ret

    .section .fini, "ax"
    .type last, @function
last:
    ret

    .data
flag:
    .quad 0
    .section .note.GNU-stack, "", @progbits
