/* Switching between the program's registers and the runtime's stack. Nothing here writes to
 * the program's stack, so its red zone and its dead frames stay as the kernel would leave them. */
#include <sys/syscall.h>

        /* struct context */
        .set R8, 0;   .set R9, 8;   .set R10, 16;  .set R11, 24;  .set R12, 32;  .set R13, 40
        .set R14, 48; .set R15, 56; .set RDI, 64;  .set RSI, 72;  .set RBP, 80;  .set RBX, 88
        .set RDX, 96; .set RAX, 104; .set RCX, 112; .set RSP, 120; .set RIP, 128; .set FLAGS, 136
        /* The flags other than the arithmetic ones: trap, direction and alignment check. */
        .set UNUSUAL_FLAGS, 0x40500

        .text
        .globl gate_entry, gate_run, gate_resume, gate_signal_return

/* As after a syscall instruction: rcx is where to resume, and r11 is free. */
gate_entry:
        mov current(%rip), %r11
        mov %rsp, RSP(%r11)
        mov gate_stack(%rip), %rsp
        mov %r8, R8(%r11)
        mov %r9, R9(%r11)
        mov %r10, R10(%r11)
        mov %r12, R12(%r11)
        mov %r13, R13(%r11)
        mov %r14, R14(%r11)
        mov %r15, R15(%r11)
        mov %rdi, RDI(%r11)
        mov %rsi, RSI(%r11)
        mov %rbp, RBP(%r11)
        mov %rbx, RBX(%r11)
        mov %rdx, RDX(%r11)
        mov %rax, RAX(%r11)
        mov %rcx, RCX(%r11)
        mov %rcx, RIP(%r11)
        pushfq
        pop %rax
        mov %rax, FLAGS(%r11)
        mov %rax, R11(%r11)
        test $UNUSUAL_FLAGS, %eax
        jz 1f
        push $0
        popfq
1:      lea gate_serve_call(%rip), %rdi
gate_run:
        mov gate_stack(%rip), %rsp
        call *%rdi
gate_resume:
        mov gate_leaving(%rip), %rax
        test %rax, %rax
        jnz 3f
4:      mov current(%rip), %r11
        mov RIP(%r11), %rax
        mov %rax, resume_address(%rip)
        mov FLAGS(%r11), %rax
        test $UNUSUAL_FLAGS, %eax
        jnz 2f
        /* Cheaper than popfq: the addition overflows if bit 11 was set, and sahf does the rest. */
        mov %eax, %ecx
        shr $4, %ecx
        and $0x80, %cl
        add $0x80, %cl
        mov %al, %ah
        sahf
1:      mov R8(%r11), %r8
        mov R9(%r11), %r9
        mov R10(%r11), %r10
        mov R12(%r11), %r12
        mov R13(%r11), %r13
        mov R14(%r11), %r14
        mov R15(%r11), %r15
        mov RDI(%r11), %rdi
        mov RSI(%r11), %rsi
        mov RBP(%r11), %rbp
        mov RBX(%r11), %rbx
        mov RDX(%r11), %rdx
        mov RAX(%r11), %rax
        mov RCX(%r11), %rcx
        mov RSP(%r11), %rsp
        mov R11(%r11), %r11
        jmp *resume_address(%rip)
2:      and $~0x100, %eax
        push %rax
        popfq
        jmp 1b
3:      mov gate_stack(%rip), %rsp
        call *%rax
        jmp 4b

/* It has to lie in the range that Syscall User Dispatch exempts. */
gate_signal_return:
        mov $SYS_rt_sigreturn, %eax
        syscall

        .lcomm resume_address, 8
        .section .note.GNU-stack, "", @progbits
