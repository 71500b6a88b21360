/* Planted faults: twelve, each behind a chain of comparisons, in a program that
 * is slow enough for a campaign to be caught at any stage. */
#include <unistd.h>

#define BUSY_STEPS 20000
#define FAULT(letter)                                                                              \
    if (input[0] == letter)                                                                        \
        if (input[1] == letter + 1)                                                                \
            if (input[2] == letter + 2)                                                            \
                *(volatile int *)(long)(letter) = letter;

int main(void)
{
    volatile char input[16] = {0};
    if (read(0, (char *)input, sizeof input) < 3)
        return 1;
    for (volatile int step = 0; step < BUSY_STEPS; step++)
        continue;
    FAULT('a')
    FAULT('b')
    FAULT('c')
    FAULT('d')
    FAULT('e')
    FAULT('f')
    FAULT('g')
    FAULT('h')
    FAULT('i')
    FAULT('j')
    FAULT('k')
    FAULT('l')
    return 0;
}
