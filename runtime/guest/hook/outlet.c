/* Keeping the trace's descriptor out of the program's way, and open across exec. */
#include "guest/hook/outlet.h"

#include <sys/resource.h>

#include "base/sys.h"

/* The descriptor is one of the highest few that select can take. */
#define CEILING 1024
#define WINDOW 16
/* After exec the descriptor is recognised by this F_SETSIG value, which acts like the default. */
#define MARK SIGIO

static struct {
    int fd; /* -1 if there is none */
    int floor, ceiling;
} outlet;

static int find_marked(void)
{
    for (int fd = outlet.ceiling - 1; fd >= outlet.floor; fd--)
        if (sys(fcntl, fd, F_GETSIG) == MARK)
            return fd;
    return -1;
}

static int copy_high(int source)
{
    for (int fd = outlet.ceiling - 1; fd >= outlet.floor; fd--) {
        if (sys(fcntl, fd, F_GETFD) == -EBADF) {
            long copy = sys(fcntl, source, F_DUPFD, fd);
            return is_error(copy) ? -1 : copy;
        }
    }
    return -1;
}

bool outlet_open(void)
{
    struct rlimit limit = {0};
    sys(getrlimit, RLIMIT_NOFILE, &limit);
    outlet.ceiling = MIN(limit.rlim_cur, CEILING);
    outlet.floor = MAX(outlet.ceiling - WINDOW, 3);
    outlet.fd = find_marked();
    if (outlet.fd >= 0)
        return true;
    outlet.fd = copy_high(2);
    sys(fcntl, outlet.fd, F_SETSIG, MARK);
    return false;
}

void outlet_find_again(void)
{
    if (sys(fcntl, outlet.fd, F_GETSIG) != MARK)
        outlet.fd = find_marked();
}

void outlet_write(const char *data, size_t size)
{
    sys_write_all(outlet.fd, data, size);
}

static long close_around(unsigned first, unsigned last, unsigned flags)
{
    unsigned fd = outlet.fd;
    long result = first < fd ? sys(close_range, first, fd - 1, flags) : 0;
    return !result && last > fd ? sys(close_range, fd + 1, last, flags) : result;
}

static bool names_outlet(const struct call *call)
{
    const struct call_row *row = call_row(call->number);
    for (unsigned i = 0; i < row->argument_count; i++)
        if (row->arguments[i].type == ARGUMENT_FD && (int)call->args[i] == outlet.fd)
            return true;
    return false;
}

bool outlet_defend(struct call *call)
{
    unsigned fd = outlet.fd, first = call->args[0], second = call->args[1];
    if (outlet.fd < 0)
        return false;
    if ((call->number == SYS_dup2 || call->number == SYS_dup3) && second == fd) {
        outlet.fd = copy_high(fd);
        sys(close, fd);
        return false;
    }
    if (call->number == SYS_close_range && first <= fd && fd <= second)
        call->result = close_around(first, second, call->args[2]);
    else if (names_outlet(call))
        call->result = -EBADF;
    else
        return false;
    return true;
}
