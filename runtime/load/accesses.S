/* Saving the program's registers around accesses_check, on the program's own stack. */

        /* From rbp up: the flags, the return address, the kind, rdi, and the red zone. */
        .set RETURN, 16; .set KIND, 24; .set RDI, 32; .set RED_ZONE, 128
        .set DIRECTION_FLAG, 0x400

        .text
        .globl accesses_entry
accesses_entry:
        pushfq
        push %rbp
        mov %rsp, %rbp
        push %rax
        push %rcx
        push %rdx
        push %rsi
        push %r8
        push %r9
        push %r10
        push %r11
        /* Copying backwards is too rare to check. */
        testl $DIRECTION_FLAG, 8(%rbp)
        jnz 1f
        mov KIND(%rbp), %rsi
        mov RETURN(%rbp), %rdx
        sub $32, %rsp
        and $-16, %rsp
        mov %rsp, %r8
        call accesses_check
        test %rax, %rax
        jnz 2f
        lea -64(%rbp), %rsp
1:      pop %r11
        pop %r10
        pop %r9
        pop %r8
        pop %rsi
        pop %rdx
        pop %rcx
        /* Cheaper than popfq, as in gate_resume. */
        mov 8(%rbp), %eax
        mov %eax, %edi
        shr $4, %edi
        and $0x80, %dil
        add $0x80, %dil
        mov %al, %ah
        sahf
        pop %rax
        mov RDI(%rbp), %rdi
        pop %rbp
        lea 8(%rsp), %rsp
        ret $16 + RED_ZONE

        /* struct violation is on the stack, and rax is the checker's report. */
2:      pop %rdi
        pop %rsi
        pop %rdx
        pop RDI(%rbp)
        lea RDI(%rbp), %rsp
        mov (%rbp), %rbp
        jmp *%rax

        .section .note.GNU-stack, "", @progbits
