/* Overruns a buffer by the length of its argument, under the stack protector. */
#include <stdio.h>
#include <string.h>

int __attribute__((noipa)) fill(size_t size)
{
    char buffer[16];

    for (size_t i = 0; i < size; i++)
        ((volatile char *)buffer)[i] = 'x';
    return buffer[0];
}

int main(int argc, char **argv)
{
    printf("%c\n", fill(strlen(argv[argc - 1])));
    return 0;
}
