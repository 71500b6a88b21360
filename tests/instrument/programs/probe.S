/* Loads `before` of registers.c, calls getppid, and stores the state in `after`. */
#define FLAGS 96
#define RED_ZONE 104
#define MASKS 232
#define MXCSR 296
#define X87_STATUS 300
#define VECTORS 304
#define GENERAL rbx, rbp, rdx, rsi, rdi, r8, r9, r10, r12, r13, r14, r15
#define EIGHT 0, 1, 2, 3, 4, 5, 6, 7
#define LOW EIGHT, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

        .globl probe
probe:  .irp register, rbx, rbp, r12, r13, r14, r15, rax
        push %\register
        .endr
        fnclex
        ldmxcsr before + MXCSR(%rip)
        vzeroupper
        .irp n, LOW
        vmovdqu before + VECTORS + \n * 64(%rip), %xmm\n
        .endr
        cmpl $0, fills_upper_halves(%rip)
        je 1f
        .irp n, LOW
        vmovdqu before + VECTORS + \n * 64(%rip), %ymm\n
        .endr
        cmpl $0, has_avx512(%rip)
        je 1f
        .irp n, LOW
        vmovdqu64 before + VECTORS + \n * 64(%rip), %zmm\n
        .endr
1:      cmpl $0, has_avx512(%rip)
        je 2f
        .irp n, HIGH
        vmovdqu64 before + VECTORS + \n * 64(%rip), %zmm\n
        .endr
        .irp n, EIGHT
        kmovq before + MASKS + \n * 8(%rip), %k\n
        .endr
2:      .set at, 0
        .irp register, GENERAL
        mov before + at(%rip), %\register
        .set at, at + 8
        .endr
        /* The callee's red zone starts below its return address. */
        .irp n, LOW
        mov before + RED_ZONE + \n * 8(%rip), %rax
        mov %rax, -136 + \n * 8(%rsp)
        .endr
        push before + FLAGS(%rip)
        popfq

        call *getppid@GOTPCREL(%rip)

        pushfq
        pop after + FLAGS(%rip)
        cld
        .irp n, LOW
        mov -136 + \n * 8(%rsp), %rax
        mov %rax, after + RED_ZONE + \n * 8(%rip)
        .endr
        .set at, 0
        .irp register, GENERAL
        mov %\register, after + at(%rip)
        .set at, at + 8
        .endr
        stmxcsr after + MXCSR(%rip)
        fnstsw after + X87_STATUS(%rip)
        .irp n, LOW
        vmovdqu %ymm\n, after + VECTORS + \n * 64(%rip)
        .endr
        cmpl $0, has_avx512(%rip)
        je 3f
        .irp n, LOW, HIGH
        vmovdqu64 %zmm\n, after + VECTORS + \n * 64(%rip)
        .endr
        .irp n, EIGHT
        kmovq %k\n, after + MASKS + \n * 8(%rip)
        .endr
3:      vzeroupper
        .irp register, rax, r15, r14, r13, r12, rbp, rbx
        pop %\register
        .endr
        ret

        .section .note.GNU-stack, "", @progbits
