/* Start-up for subjects without libc: prints what subject(argv[1]) returns, in hexadecimal.
 * Nothing sets up a thread block, so any use of %fs faults. */
    .text
    .globl _start
    .type _start, @function
_start:
    mov 16(%rsp), %rdi
    call subject
    mov $16, %ecx
1:  mov %eax, %edx
    and $15, %edx
    lea digits(%rip), %rsi
    mov (%rsi,%rdx), %dl
    mov %dl, -1(%rsp,%rcx)
    shr $4, %rax
    dec %ecx
    jnz 1b
    mov $1, %edi
    mov %rsp, %rsi
    mov $16, %edx
    mov $1, %eax
    syscall
    xor %edi, %edi
    mov $60, %eax
    syscall
    .size _start, . - _start

    .section .rodata
digits:
    .ascii "0123456789abcdef"
    .section .note.GNU-stack, "", @progbits
