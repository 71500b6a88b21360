/* Opens its file at once, but reads it only after its start-up. */
#include <fcntl.h>
#include <unistd.h>

int main(int count, char **words)
{
    char text[64];
    int fd = count > 1 ? open(words[1], O_RDONLY) : 0;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) || write(1, "started\n", 8) < 0)
        return 1;
    return read(fd, text, sizeof text) > 5 && *(volatile int *)0;
}
