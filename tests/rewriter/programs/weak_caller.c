/* Calls subject() if some loaded library has it. */
#include <stdio.h>

unsigned long subject(const char *argument) __attribute__((weak));

int main(void)
{
    if (subject)
        printf("%lu\n", subject("a"));
    else
        puts("absent");
    return 0;
}
