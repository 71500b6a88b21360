/* For C functions that rewritten code calls: see Rewrite.embed and Rewrite.call. */
#ifndef REWRITER_H
#define REWRITER_H

#include <stdint.h>

/* The program's registers at the hooked instruction. It goes on with whatever is stored here. */
struct rewriter_registers {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8;
    uint64_t rbx, rcx, rdx, rdi, rflags, rbp;
    uint64_t reserved;
    uint64_t rax, rsi;
};

typedef void rewriter_function(struct rewriter_registers *registers, void *argument);

/* The program's stack pointer. Its red zone lies between there and the saved registers. */
static inline uint64_t *rewriter_stack(struct rewriter_registers *registers)
{
    return (uint64_t *)((char *)(registers + 1) + 128);
}

#endif
