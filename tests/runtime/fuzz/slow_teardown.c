/* Parses quickly, prints, and then takes long to end. With FAULT, it fails only at the very end, if
 * two bytes that the parser does not look at have a certain product. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BRANCH(n)                                                                                  \
    case n:                                                                                        \
        count += n;                                                                                \
        break;
#define FOUR(n) BRANCH(n) BRANCH(n + 1) BRANCH(n + 2) BRANCH(n + 3)
#define SIXTEEN(n) FOUR(n) FOUR(n + 4) FOUR(n + 8) FOUR(n + 12)

static volatile long count;
static unsigned char input[3];

int main(void)
{
    if (read(0, input, sizeof input) < 0)
        return 1;
    switch (input[0]) {
        SIXTEEN(0) SIXTEEN(16) SIXTEEN(32) SIXTEEN(48)
    }
    if (write(1, "parsed\n", 7) < 0)
        return 1;
    for (int i = 0; i < 100000; i++)
        count++;
#ifdef FAULT
    count /= (unsigned char)(input[1] * input[2]) - 77;
#endif
    return 0;
}
