/* Planted fault: it takes a change to each of two files, with other calls in between. */
#include <fcntl.h>
#include <unistd.h>

static char first_byte(const char *path)
{
    char byte = 0;
    int fd = open(path, O_RDONLY);
    return read(fd, &byte, 1) == 1 && !close(fd) ? byte : 0;
}

int main(void)
{
    char first = first_byte("first");
    getppid();
    char second = first_byte("second");
    volatile int stage = 0;
    if (first == 'A') {
        stage++;
        if (second == 'B')
            __builtin_trap();
    }
    return 0;
}
