/* Prints what rdrand gives, without asking cpuid. No recording can hold that. */
#include "runtime/model/check.h"

int main(void)
{
    char input;
    uint64_t value;
    CHECK(read(0, &input, 1) >= 0);
    __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(value));
    SAY("got %016lx", value);
}
