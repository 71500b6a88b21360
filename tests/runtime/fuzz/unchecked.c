/* Planted fault: it does not look at what malloc returns. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    char input;
    if (read(0, &input, 1) != 1)
        return 1;
    volatile char *block = malloc(1 << 20);
    *block = input;
    return 0;
}
