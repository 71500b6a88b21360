/* Guarding our two descriptors, and following copies of stdout and stderr. */
#include "record/descriptors.h"

#include <linux/close_range.h>

#include "base/report.h"
#include "base/sys.h"
#include "record/log.h"

#define LOWEST_OWN_FD 64

struct descriptors descriptors;

uint8_t descriptor_console(int fd)
{
    if (fd < 0 || fd >= CONSOLE_LIMIT)
        return 0;
    return (descriptors.console[0][fd / 64] >> fd % 64 & 1) * EVENT_TO_STDOUT |
           (descriptors.console[1][fd / 64] >> fd % 64 & 1) * EVENT_TO_STDERR;
}

static void set_console(int fd, uint8_t console)
{
    for (int i = 0; i < 2 && fd >= 0 && fd < CONSOLE_LIMIT; i++) {
        descriptors.console[i][fd / 64] &= ~(1UL << fd % 64);
        descriptors.console[i][fd / 64] |= (uint64_t)(console >> i & 1) << fd % 64;
    }
}

void descriptors_start(int runtime_fd)
{
    descriptors.runtime_fd = runtime_fd;
    for (int i = 0; i < 2; i++) {
        struct stat status;
        if (sys(fstat, i + 1, &status))
            continue;
        set_console(i + 1, 1 << i);
        descriptors.console_files[i].device = status.st_dev;
        descriptors.console_files[i].inode = status.st_ino;
    }
}

void descriptor_opened(int fd, const struct stat *status, const char *path)
{
    uint8_t console = 0;
    for (int i = 1; i >= 0; i--)
        if (descriptors.console_files[i].device == status->st_dev &&
            descriptors.console_files[i].inode == status->st_ino)
            console = 1 << i;
    set_console(fd, strcmp(path, "/dev/null") ? console : 0);
}

bool descriptor_is_ours(int fd)
{
    return fd == event_log.fd || fd == descriptors.runtime_fd;
}

static void make_way(int *ours, int wanted)
{
    if (*ours != wanted)
        return;
    long moved = sys(fcntl, wanted, F_DUPFD, wanted + 1);
    if (is_error(moved))
        moved = sys(fcntl, wanted, F_DUPFD, LOWEST_OWN_FD);
    *ours = require(moved, "move the recorder's descriptor");
    sys(close, wanted);
}

static long close_around_ours(uint32_t first, uint32_t last, int flags)
{
    uint32_t ours[] = {MIN(event_log.fd, descriptors.runtime_fd),
                       MAX(event_log.fd, descriptors.runtime_fd)};
    long result = first > last ? -EINVAL : 0;
    for (size_t i = 0; i < COUNT(ours); i++) {
        if (ours[i] < first || ours[i] > last)
            continue;
        if (first < ours[i])
            result = result ?: sys(close_range, first, ours[i] - 1, flags);
        first = ours[i] + 1;
    }
    return result ?: first <= last ? sys(close_range, first, last, flags) : 0;
}

bool descriptors_guard(struct call *call)
{
    const struct call_row *row = call_row(call->number);
    if (call->number == SYS_close_range) {
        call->result = close_around_ours(call->args[0], call->args[1], call->args[2]);
        return true;
    }
    if (call->number == SYS_dup2 || call->number == SYS_dup3) {
        make_way(&event_log.fd, call->args[1]);
        make_way(&descriptors.runtime_fd, call->args[1]);
    }
    for (unsigned i = 0; i < row->argument_count; i++) {
        if (row->arguments[i].type == ARGUMENT_FD && descriptor_is_ours(call->args[i])) {
            call->result = -EBADF;
            return true;
        }
    }
    return false;
}

void descriptors_follow(const struct call *call)
{
    uint32_t fd = call->args[0], second = call->args[1];
    switch (call->number) {
    case SYS_close:
        set_console(fd, 0);
        break;
    case SYS_close_range:
        for (; !(call->args[2] & CLOSE_RANGE_CLOEXEC) && fd <= MIN(second, CONSOLE_LIMIT); fd++)
            set_console(fd, 0);
        break;
    case SYS_fcntl:
        if (second != F_DUPFD && second != F_DUPFD_CLOEXEC)
            break;
        __attribute__((fallthrough));
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
        set_console(call->result, descriptor_console(fd));
        break;
    }
}
