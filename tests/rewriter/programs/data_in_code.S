/* Tables among the instructions, which hold what looks like a syscall and a branch. */
#define TABLE(name) name: .byte 0x0f, 0x05, 0x74, 0x02, 0x90, 0x90, 0x90, 0xc3

    .text
    .globl subject
    .type subject, @function
subject:
    .cfi_startproc
    lea inside(%rip), %rdx
    mov (%rdx), %rax
    jmp 1f
TABLE(inside)
1:  lea between(%rip), %rdx
    add (%rdx), %rax
    test %rax, %rax
    jz fail
    add after_exit(%rip), %rax
    mov pointer(%rip), %rdx
    add (%rdx), %rax
reads_itself:
    add reads_itself(%rip), %rax
    ret
    .cfi_endproc
TABLE(between)

    .type fail, @function
fail:
    mov $60, %eax
    syscall
TABLE(after_exit)
TABLE(pointed_to)

    .data
pointer:
    .quad pointed_to
    .section .note.GNU-stack, "", @progbits
