/* Does its worst to stderr and to every other descriptor. Each getppid marks a step. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define HIGH 1000
#define LIMIT 1024

int main(int count, char **arguments)
{
    if (count > 1)
        return !getppid();
    int open_ones = 0;
    for (int fd = 3; fd < LIMIT; fd++)
        open_ones += fcntl(fd, F_GETFD) >= 0 || close(fd) == 0;
    close(2);
    getppid();
    printf("%d open, then %d\n", open_ones, open("log", O_WRONLY | O_CREAT, 0600));
    getppid();
    for (int fd = LIMIT - 1; fd >= HIGH; fd--)
        if (dup2(2, fd) != fd || write(fd, ".", 1) != 1 || close(fd))
            return 1;
    getppid();
    closefrom(3);
    getppid();
    fflush(stdout);
    execl(arguments[0], arguments[0], "again", NULL);
}
