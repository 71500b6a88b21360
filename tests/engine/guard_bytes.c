/* Has the kernel fill buffers that lie among guard bytes, twice with different guards. Prints the
 * name of each size, how far the bytes changed, and a sum of the whole area. */
#include "runtime/model/check.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

static unsigned char area[1024];

static void probe(const char *name, long number, long a, long b, long c, long d, long e)
{
    size_t extent = 0;
    unsigned sum = 0;
    for (int guard = 0x55; guard <= 0xaa; guard += 0x55) {
        memset(area, guard, sizeof area);
        CHECK(syscall(number, a, b, c, d, e) >= 0);
        for (size_t i = 0; i < sizeof area; i++) {
            extent = area[i] != guard && i >= extent ? i + 1 : extent;
            sum = sum * 31 + area[i];
        }
    }
    SAY("%s %zu/%x\n", name, extent, sum);
}

#define BUFFER ((long)area)
#define PADDED(name, number, a, b, c, d, e, ...)                                                   \
    probe(name, number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define CALL(size, call, ...) PADDED(size ":" #call, SYS_##call, __VA_ARGS__, 0, 0, 0, 0)
#define IOCTL(fd, request) probe(#request, SYS_ioctl, fd, request, BUFFER, 0, 0)
#define PRCTL(request) probe(#request, SYS_prctl, request, BUFFER, 0, 0, 0)

int main(void)
{
    int terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY), file = open("/", O_RDONLY);
    int clock = syscall(SYS_timerfd_create, CLOCK_MONOTONIC, 0);
    CALL("stat", stat, "/", BUFFER);
    CALL("stat", lstat, "/", BUFFER);
    CALL("stat", fstat, file, BUFFER);
    CALL("stat", newfstatat, file, ".", BUFFER);
    CALL("statx", statx, file, ".", 0, STATX_BASIC_STATS, BUFFER);
    CALL("statfs", statfs, "/", BUFFER);
    CALL("statfs", fstatfs, file, BUFFER);
    CALL("utsname", uname, BUFFER);
    CALL("sysinfo", sysinfo, BUFFER);
    CALL("tms", times, BUFFER);
    CALL("rusage", getrusage, 0, BUFFER);
    CALL("rlimit", getrlimit, 0, BUFFER);
    CALL("rlimit", prlimit64, 0, 0, NULL, BUFFER);
    CALL("timeval", gettimeofday, BUFFER);
    CALL("timezone", gettimeofday, NULL, BUFFER);
    CALL("timespec", clock_gettime, CLOCK_REALTIME, BUFFER);
    CALL("timespec", clock_getres, CLOCK_REALTIME, BUFFER);
    CALL("timespec", sched_rr_get_interval, 0, BUFFER);
    CALL("long", time, BUFFER);
    CALL("itimerval", getitimer, ITIMER_REAL, BUFFER);
    CALL("itimerspec", timerfd_gettime, clock, BUFFER);
    CALL("fd_pair", pipe, BUFFER);
    CALL("fd_pair", socketpair, AF_UNIX, SOCK_STREAM, 0, BUFFER);
    CALL("sigset", rt_sigpending, BUFFER, 8);
    CALL("int", getcpu, BUFFER);
    CALL("int", sched_getparam, 0, BUFFER);
    CALL("sched_attr", sched_getattr, 0, BUFFER, 48);
    IOCTL(terminal, TCGETS);
    IOCTL(terminal, TIOCGWINSZ);
    IOCTL(terminal, TIOCGPTN);
    IOCTL(terminal, TIOCOUTQ);
    IOCTL(terminal, TIOCGETD);
    IOCTL(terminal, FIONREAD);
    IOCTL(file, FIGETBSZ);
    PRCTL(PR_GET_NAME);
    PRCTL(PR_GET_PDEATHSIG);
    PRCTL(PR_GET_CHILD_SUBREAPER);
    probe("F_GETOWN_EX", SYS_fcntl, file, F_GETOWN_EX, BUFFER, 0, 0);
}
