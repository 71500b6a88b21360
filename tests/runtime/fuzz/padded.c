/* Planted faults in a long input of zeros, each behind a step that havoc alone takes too rarely. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static uint8_t input[8192];
static volatile int steps;

/* A lookup shows no operand. */
static KEPT void by_table(void)
{
    static volatile uint8_t kinds[256];
    kinds[0] = kinds['a'] = 1, kinds[0x35] = 2, kinds[0x9b] = 3, kinds[0x5c] = 4;
    if (!kinds[input[1000]] || (steps++, !kinds[input[4000]]) || (steps++, !kinds[input[7000]]))
        return;
    if (kinds[input[1000]] == 2 && (steps++, kinds[input[4000]] == 3))
        if (steps++, kinds[input[7000]] == 4)
            *(volatile int *)8 = 1;
}

/* Zeros do not show where they are from, and no branch follows the comparison. */
static KEPT int bid(void)
{
    int result = -1;
    __asm__("cmpl $0x5eedf00d, %1; cmove %2, %0" : "+r"(result) : "m"(input[5000]), "r"(64) : "cc");
    return result;
}

int main(int count, char **arguments)
{
    if (count < 2 || read(0, input, sizeof input) != sizeof input)
        return 1;
    if (!strcmp(arguments[1], "table"))
        by_table();
    else if (bid() > 0)
        *(volatile int *)8 = 1;
    return 0;
}
