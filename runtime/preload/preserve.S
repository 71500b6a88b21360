/* Saving the floating-point and vector registers round a call. */
#include "preload/vectors.h"

#define XSAVE_SIZE 2688
#define XSAVE_HEADER 512

/* The frame when saving by moves. */
#define XMM 0
#define MXCSR 256
#define X87_STATUS 264
#define X87_ENVIRONMENT 272
#define MASKS 320
#define ZMM 384
#define MOVES_SIZE (ZMM + 16 * 64)

        .text
        .globl vectors_call
        .hidden vectors_method
        .type vectors_call, @function
        .balign 16
vectors_call:
        .cfi_startproc
        push %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        cmpl $SAVE_BY_XSAVE, vectors_method(%rip)
        je by_xsave
        /* Compilers clear the upper halves before a call. Loading them would mark them as in use,
         * which slows all later SSE code on some processors. */
        mov $1, %ecx
        xgetbv
        test $STATE_UPPER_HALVES, %al
        jnz by_xsave

        sub $MOVES_SIZE, %rsp
        and $-64, %rsp
        stmxcsr MXCSR(%rsp)
        /* The x87 stack is empty in a libc function, and a callee keeps the control word. */
        fnstsw X87_STATUS(%rsp)
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovaps %xmm\n, XMM + \n * 16(%rsp)
        .endr
        cmpl $SAVE_AVX512_BY_MOVES, vectors_method(%rip)
        jne 1f
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        kmovq %k\n, MASKS + \n * 8(%rsp)
        .endr
        .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
        vmovaps %zmm\n, ZMM + (\n - 16) * 64(%rsp)
        .endr

1:      call *%rsi

        cmpl $SAVE_AVX512_BY_MOVES, vectors_method(%rip)
        jne 2f
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        kmovq MASKS + \n * 8(%rsp), %k\n
        .endr
        .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
        vmovaps ZMM + (\n - 16) * 64(%rsp), %zmm\n
        .endr
2:      vzeroupper
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovaps XMM + \n * 16(%rsp), %xmm\n
        .endr
        ldmxcsr MXCSR(%rsp)
        mov %eax, %esi
        fnstsw %ax
        cmp X87_STATUS(%rsp), %ax
        je done
        fnstenv X87_ENVIRONMENT(%rsp)
        mov X87_STATUS(%rsp), %ax
        mov %ax, X87_ENVIRONMENT + 4(%rsp)
        fldenv X87_ENVIRONMENT(%rsp)
        jmp done

by_xsave:
        sub $XSAVE_SIZE, %rsp
        and $-64, %rsp
        /* xrstor rejects a header with stray bits. */
        xor %edx, %edx
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        mov %rdx, XSAVE_HEADER + \n * 8(%rsp)
        .endr
        mov $STATE_UP_TO_AVX512, %eax
        xsave64 (%rsp)
        call *%rsi
        mov %eax, %esi
        mov $STATE_UP_TO_AVX512, %eax
        xor %edx, %edx
        xrstor64 (%rsp)

done:   mov %esi, %eax
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
