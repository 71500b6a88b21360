/* Embedded hooks that use everything a C function may. */
#include <rewriter.h>

void clobber(struct rewriter_registers *registers, void *argument)
{
    volatile char stack[512];

    (void)registers;
    (void)argument;
    for (unsigned i = 0; i < sizeof stack; i++)
        stack[i] = -1;
    __asm__ volatile("vzeroall; xor %%edx, %%edx; xor %%r8d, %%r8d; xor %%esi, %%esi; inc %%esi"
                     :
                     :
                     : "rdx", "r8", "rsi", "cc");
}

/* Before a `ret`: returns how far the return address is from the argument. */
void return_distance(struct rewriter_registers *registers, void *argument)
{
    static volatile uint64_t initialised = 0x100;

    registers->rax = *rewriter_stack(registers) - (uint64_t)argument + initialised;
}

void crash(struct rewriter_registers *registers, void *argument)
{
    (void)registers;
    *(volatile char *)argument = 0;
}
