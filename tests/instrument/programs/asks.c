/* Prints what it is told, by calls that answering.c tampers with. */
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    errno = EDOM;
    int parent = getppid();
    printf("answered %d, errno kept %d\n", parent, errno == EDOM);
    printf("other call %d\n", getpgrp() == getpid());
    printf("other result %d\n", (int)getegid());
    pid_t child = vfork();
    if (!child)
        _exit(0);
    printf("seen child %d\n", (pid_t)getgid() == child);
    wait(NULL);
}
