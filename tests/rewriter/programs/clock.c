/* Prints two readings of the time-stamp counter. */
#include <stdio.h>

int main(void)
{
    for (int i = 0; i < 2; i++)
        printf("%llu\n", __builtin_ia32_rdtsc());
    return 0;
}
