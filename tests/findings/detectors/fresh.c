/* Reads heap memory that its input has left unset. Usage: fresh HOW [safe] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct user {
    char name[16];
    int is_admin;
};

static int is_safe;

static __attribute__((noinline)) void *make(size_t size)
{
    char *volatile block = is_safe ? calloc(1, size) : malloc(size);
    return block;
}

static __attribute__((noinline)) void echo(char *reply, const unsigned char *request, long size)
{
    memcpy(reply, request + 1, size - 1);
    if (write(1, reply, request[0] < 64 ? request[0] : 0) < 0)
        abort();
}

static __attribute__((noinline)) void log_in(struct user *user, const char *line)
{
    if (*line != 'G')
        user->is_admin = *line == 'A';
    if (*(volatile int *)&user->is_admin)
        user->name[0] = getppid();
}

int main(int argc, char **argv)
{
    unsigned char request[64] = "";
    is_safe = argc > 2;
    char *early = make(64);
    long size = read(0, request, sizeof request);
    if (size > 0 && !strcmp(argv[1], "leak"))
        echo(early, request, size);
    else if (!strcmp(argv[1], "late"))
        log_in(make(sizeof(struct user)), (char *)request);
    else if (!strcmp(argv[1], "early"))
        log_in((struct user *)early, (char *)request);
}
