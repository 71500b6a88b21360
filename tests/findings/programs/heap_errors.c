/* One heap error for each first byte of the input. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile block;
static volatile char sink;

static __attribute__((noinline)) void drop(void)
{
    free(block); /* FAULT freed */
    sink++;
}

int main(void)
{
    char input[64] = "";
    block = malloc(13); /* FAULT allocated */
    long size = read(0, input, 32);
    free(reallocarray(strdup(input), 2, sizeof input));
    if (input[0] == 'c')
        memcpy(block, input, 13 + size); /* FAULT copy */
    if (input[0] == 's')
        block[12 + size] = 0; /* FAULT store */
    if (input[0] == 'f') {
        char *large = malloc(8000);
        block = malloc(8000);
        sink = large[8100 + size];
    }
    drop();
    if (input[0] == 'r')
        sink = block[size]; /* FAULT read */
    if (input[0] == 'd')
        free(block); /* FAULT again */
    return 0;
}
