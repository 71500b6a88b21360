/* Crashes on input that starts with "BUG", which takes coverage to find. */
#include <stdio.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    volatile char input[16] = {0};
    if (read(0, (char *)input, sizeof input - 1) < 0)
        return 1;
    if (input[0] == 'B')
        if (input[1] == 'U')
            if (input[2] == 'G')
                *(volatile char *)(long)(count - count) = 0;
    printf("%s and %s\n", (char *)input, arguments[count - 1]);
    return 3;
}
