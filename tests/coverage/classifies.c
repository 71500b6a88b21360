/* Sorts bytes into classes. Its argument says how it ends: exit, _exit, or wait for ever. */
#include <string.h>
#include <unistd.h>

static volatile int digits, capitals, others;

static void classify(char byte)
{
    if (byte >= '0' && byte <= '9')
        digits++;
    else if (byte >= 'A' && byte <= 'Z')
        capitals++;
    else
        others++;
}

int main(int count, char **arguments)
{
    char input[64];
    long size = read(0, input, sizeof input);
    for (long i = 0; i < size; i++)
        classify(input[i]);
    if (count > 1 && !strcmp(arguments[1], "_exit"))
        _exit(0);
    if (count > 1 && !strcmp(arguments[1], "wait") && digits)
        pause();
    return 0;
}
