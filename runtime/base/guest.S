/* The only instructions that follow the program's pointers. The trap handler turns a fault
 * here into a failure result, as the kernel's exception table does. */
        .text
        .globl guest_copy, guest_strnlen
        .globl guest_access_start, guest_access_end, guest_access_failed

/* r8 holds what a fault returns. */
guest_access_start:
guest_copy:
        xor %r8d, %r8d
        mov %rdx, %rcx
        cmp $64, %rcx
        jae 4f
1:      cmp $8, %rcx
        jb 2f
        mov (%rsi), %rax
        mov %rax, (%rdi)
        add $8, %rsi
        add $8, %rdi
        sub $8, %rcx
        jmp 1b
2:      jrcxz 5f
3:      movzbl (%rsi), %eax
        mov %al, (%rdi)
        inc %rsi
        inc %rdi
        dec %rcx
        jnz 3b
        jmp 5f
4:      rep movsb
5:      mov $1, %eax
        ret

guest_strnlen:
        mov $-1, %r8
        xor %eax, %eax
1:      cmp %rsi, %rax
        jae 2f
        cmpb $0, (%rdi,%rax)
        je 2f
        inc %rax
        jmp 1b
2:      ret
guest_access_end:

guest_access_failed:
        mov %r8, %rax
        ret

        .section .note.GNU-stack, "", @progbits
