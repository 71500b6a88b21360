/* A syscall that a signal can cancel without a race, and clone onto a new stack. */
#include <sys/syscall.h>

        .text
        .globl kernel_call, kernel_call_start, kernel_call_end, kernel_call_cancelled
        .globl kernel_clone

kernel_call:
        mov %rsi, %r11
        mov 0(%rdi), %rax
        mov 16(%rdi), %rsi
        mov 24(%rdi), %rdx
        mov 32(%rdi), %r10
        mov 40(%rdi), %r8
        mov 48(%rdi), %r9
        mov 8(%rdi), %rdi
kernel_call_start:
        cmpb $0, (%r11)
        jne kernel_call_cancelled
        syscall
kernel_call_end:
        ret
kernel_call_cancelled:
        mov $-512, %rax
        ret

kernel_clone:
        mov %rdx, %r9
        mov %rcx, %r10
        xor %edx, %edx
        mov $SYS_clone, %eax
        syscall
        test %rax, %rax
        jz 1f
        ret
1:      call *%r9

        .section .note.GNU-stack, "", @progbits
