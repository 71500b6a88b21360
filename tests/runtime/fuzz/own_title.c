/* Correct: it clears the strings of argv and envp as one block, as setproctitle does. */
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv, char **envp)
{
    int status = argc != 1 || !getenv("PLANTED_LEVEL");
    while (envp[1])
        envp++;
    memset(argv[0], 0, *envp + strlen(*envp) - argv[0]);
    return status;
}
