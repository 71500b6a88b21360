/* A long input takes a path of its own. With an argument, most changed inputs start a child. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char input[8192];
    if (read(0, input, sizeof input) > 300)
        getppid();
    if (argc > 1 && strcmp(input, argv[1]) && !fork() && input[0] == '!')
        __builtin_trap();
    wait(NULL);
}
