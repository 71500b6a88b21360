/* From a patched syscall site into C and back, with the red zone, the flags and the general
 * registers kept. The library's C code uses no others. */
#include "guest/hook/entry.h"

#define RED_ZONE 128
#define DIRECTION_FLAG 0x400
#define OVERFLOW_BIT 11

        .text
        .globl entry_pass, entry_dispatch, entry_perform, entry_syscall, fork_stubs
        .hidden fork_sites, dispatch, dispatch_forked

/* To an unwinder the site is our caller, though it pushed no return address. */
.macro from_site name
        .type \name, @function
        .balign 16
\name:  .cfi_startproc
        .cfi_def_cfa %rsp, 0
        .cfi_register %rip, %rcx
.endm

/* Calls function(struct frame *, r11), and goes on at the address that it returns. */
.macro with_frame function
        lea -RED_ZONE(%rsp), %rsp
        .cfi_adjust_cfa_offset RED_ZONE
        push %rcx
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rip, 0
        pushfq
        .cfi_adjust_cfa_offset 8
        push %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbp, 0
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .irp register, r9, r8, r10, rdx, rsi, rdi, rax
        push %\register
        .endr
        /* vfork keeps its return address in rdi. */
        .cfi_rel_offset %rdi, -48
        mov %rsp, %rdi
        mov %r11, %rsi
        and $-16, %rsp
        cld
        call \function
        mov %rax, %r11

        /* Several times as fast as popfq. */
        mov 8(%rbp), %ecx
        test $DIRECTION_FLAG, %ecx
        jz 1f
        std
1:      bt $OVERFLOW_BIT, %ecx
        setc %al
        add $0x7f, %al
        mov %cl, %ah
        sahf

        lea -56(%rbp), %rsp
        .irp register, rax, rdi, rsi, rdx, r10, r8, r9
        pop %\register
        .endr
        .cfi_restore %rdi
        mov 16(%rbp), %rcx
        .cfi_register %rip, %rcx
        pop %rbp
        .cfi_restore %rbp
        .cfi_def_cfa %rsp, RED_ZONE + 16
        lea RED_ZONE + 16(%rsp), %rsp
        .cfi_def_cfa_offset 0
        jmp *%r11
.endm

from_site entry_pass
        lea -SYSCALL_SIZE(%rcx), %r11
        jmp *%r11
        .cfi_endproc

from_site entry_dispatch
        with_frame dispatch
        .cfi_endproc

from_site entry_forked
        with_frame dispatch_forked
        .cfi_endproc

        .balign FORK_STUB_SIZE
fork_stubs:
        .set index, 0
        .rept FORK_SITE_LIMIT
        syscall
        lea fork_sites + index * FORK_SITE_SIZE(%rip), %r11
        jmp after_fork
        .balign FORK_STUB_SIZE
        .set index, index + 1
        .endr

after_fork:
        mov %rax, %rcx
        jrcxz 1f
        mov (%r11), %rcx
        jmp entry_forked
1:      jmp *(%r11)

        .type entry_perform, @function
entry_perform:
        .cfi_startproc
        mov %rsi, %r11
        mov (%rdi), %rax
        mov 16(%rdi), %rsi
        mov 24(%rdi), %rdx
        mov 32(%rdi), %r10
        mov 40(%rdi), %r8
        mov 48(%rdi), %r9
        mov 8(%rdi), %rdi
        jmp *%r11
entry_syscall:
        syscall
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
