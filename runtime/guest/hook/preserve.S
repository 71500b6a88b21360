/* Saving the floating-point and vector registers around a call. */
#include "guest/hook/vectors.h"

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

/* The 64-bit lanes of a zmm register that lie above its xmm register. */
#define ABOVE_XMM 0xfc
#define OR_OF_THREE 0xfe

.macro or_into_zmm16 first, second, others:vararg
        vpternlogq $OR_OF_THREE, %zmm\first, %zmm\second, %zmm16
        .ifnb \others
        or_into_zmm16 \others
        .endif
.endm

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
        je .Lby_xsave
        sub $MOVES_SIZE, %rsp
        and $-64, %rsp
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovaps %xmm\n, XMM + \n * 16(%rsp)
        .endr

        /* Compilers clear the upper halves of the first 16 registers before a call. Loading them
         * would mark them as in use, which slows all later SSE code on some processors. So they
         * are only tested, which is faster than asking xgetbv. */
        cmpl $SAVE_AVX512_BY_MOVES, vectors_method(%rip)
        jne .Lavx_only
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        kmovq %k\n, MASKS + \n * 8(%rsp)
        .endr
        .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
        vmovaps %zmm\n, ZMM + (\n - 16) * 64(%rsp)
        .endr
        vporq %zmm0, %zmm1, %zmm16
        or_into_zmm16 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vptestmq %zmm16, %zmm16, %k1
        kmovw %k1, %eax
        test $ABOVE_XMM, %al
        jz 1f
        kmovq MASKS + 8(%rsp), %k1
        vmovaps ZMM(%rsp), %zmm16
        jmp .Lby_xsave

.Lavx_only:
        vmovaps %ymm0, ZMM(%rsp)
        .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vorps %ymm\n, %ymm0, %ymm0
        .endr
        vextractf128 $1, %ymm0, %xmm0
        vptest %xmm0, %xmm0
        vmovaps ZMM(%rsp), %ymm0
        jnz .Lby_xsave
        vzeroupper

1:      stmxcsr MXCSR(%rsp)
        /* The x87 stack is empty in a libc function, and a callee keeps the control word. */
        fnstsw X87_STATUS(%rsp)
        call *%rsi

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
        je .Ldone
        fnstenv X87_ENVIRONMENT(%rsp)
        mov X87_STATUS(%rsp), %ax
        mov %ax, X87_ENVIRONMENT + 4(%rsp)
        fldenv X87_ENVIRONMENT(%rsp)
        jmp .Ldone

.Lby_xsave:
        lea -XSAVE_SIZE(%rbp), %rsp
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

.Ldone: mov %esi, %eax
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
