/* A syscall keeps the flags, the red zone and the vector registers, and returns after itself. */
#include "runtime/model/check.h"

int main(void)
{
    read_input();
    long number = SYS_getppid, below, vector, resume, expected;
    char carry, overflow;
    __asm__ volatile("sub $128, %%rsp; movq $77, -120(%%rsp); movq %%rax, %%xmm7\n"
                     "mov $0x80, %%dl; add %%dl, %%dl; syscall\n"
                     "1: setc %1; seto %2; mov -120(%%rsp), %3; movq %%xmm7, %4\n"
                     "lea 1b(%%rip), %6; add $128, %%rsp"
                     : "+a"(number), "=&q"(carry), "=&q"(overflow), "=&r"(below), "=&r"(vector),
                       "=&c"(resume), "=&r"(expected)
                     :
                     : "rdx", "r11", "xmm7", "memory");
    CHECK(carry && overflow && below == 77 && vector == SYS_getppid && resume == expected);
    SAY("%ld\n", number);
}
