/* No fault: a call gets two functions and a number, which looks like a memcmp of two digests. */
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noipa, aligned(512)))

static KEPT int first(int x)
{
    return (((x * 0x1357acf1 + 0x2468bde3) ^ 0x51739ac7) * 0x6b8d27e5 + 0x7c9e3149) ^ 0x19283746;
}

static KEPT int second(int x)
{
    return x > 0x31415926 ? first(x ^ 0x27182818) + 0x16180339 : first(x * 0x14142135) ^ 0x17320508;
}

static KEPT int both(int (*one)(int), int (*other)(int), long x)
{
    return one(x) == other(x);
}

int main(void)
{
    char byte;
    if (read(0, &byte, 1) == 1 && both(first, second, 16))
        abort();
}
