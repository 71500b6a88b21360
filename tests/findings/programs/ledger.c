/* Two planted faults. Macros turn it into the builds that a maintainer might make next. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef READ_SIZE
#define READ_SIZE 256
#endif

int from_library(void);

static int *volatile nowhere;
static volatile int zero;

static __attribute__((noinline)) void divide(void)
{
#if defined(ABORTS_INSTEAD)
    abort();
#elif !defined(MENDED)
    printf("%d\n", 7 / zero);
#endif
}

static __attribute__((noinline)) void store(void)
{
    *nowhere = 1; /* FAULT store */
}

int main(int count, char **arguments)
{
    static char text[4096];
    int fd = count > 1 ? open(arguments[1], O_RDONLY) : 0;
#ifdef FORKS
    for (int status, i = 0; i < FORKS; i++)
        if (fork())
            return wait(&status) < 0;
#endif
#ifdef NEW_LIBRARY
    printf("%d\n", from_library());
#endif
#ifdef NEEDS_SETTINGS
    if (!fopen(NEEDS_SETTINGS, "r"))
        return 3;
#endif
#ifdef IGNORES_INPUT
    return 0;
#endif
    for (long size = 0, got; size < 3000 && (got = read(fd, text + size, READ_SIZE)) > 0;)
        size += got;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        if (!strncmp(line, "split", 5))
            divide();
        else if (!strncmp(line, "write", 5))
            store();
        else if (!strncmp(line, "total", 5))
            puts("nothing yet");
#ifdef NEW_FAULT
        else if (!strncmp(line, "erase", 5))
            __builtin_trap();
#endif
    }
    return 0;
}
