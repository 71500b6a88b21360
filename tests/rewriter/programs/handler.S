/* A syscall handler: answers getppid with 4242, and counts and passes on everything else. */
    .text
    .globl handler, calls_seen
    .type handler, @function
handler:
    mov %rcx, %r11
    lea -110(%rax), %rcx
    jrcxz 1f
    mov calls_seen(%rip), %rcx
    lea 1(%rcx), %rcx
    mov %rcx, calls_seen(%rip)
    lea -2(%r11), %rcx
    jmp *%rcx
1:  mov $4242, %eax
    jmp *%r11
    .size handler, . - handler

    .bss
calls_seen:
    .quad 0
    .section .note.GNU-stack, "", @progbits
