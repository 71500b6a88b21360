/* The few real syscalls that need more than one line. */
#include "base/sys.h"

#include <poll.h>
#include <time.h>

long sys_write_all(int fd, const void *data, size_t size)
{
    while (size) {
        long written = sys(write, fd, data, size);
        if (written == -EAGAIN) {
            struct pollfd writable = {.fd = fd, .events = POLLOUT};
            sys(poll, &writable, 1, -1);
        } else if (written >= 0) {
            data += written;
            size -= written;
        } else if (written != -EINTR) {
            return written;
        }
    }
    return 0;
}

uint64_t sys_now(void)
{
    struct timespec now = {0};
    sys(clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void sys_exit(int status)
{
    for (;;)
        sys(exit_group, status);
}
