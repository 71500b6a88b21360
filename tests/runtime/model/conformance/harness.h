/* Runs the tests of one conformance program, which behaves the same on Linux and in the model.
 * Usage: printf b | ./program [TEST...] */
#pragma once
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define TEST(rule)                                                                                 \
    static void test_##rule(void);                                                                 \
    __attribute__((constructor)) static void register_##rule(void)                                 \
    {                                                                                              \
        static struct test test = {.name = #rule, .run = test_##rule};                             \
        *harness.last = &test;                                                                     \
        harness.last = &test.next;                                                                 \
    }                                                                                              \
    static void test_##rule(void)

#define CHECK(condition) ((condition) ? take_input() : fail(__FILE__, __LINE__, #condition))
#define CHECK_FAILS(call, error)                                                                   \
    ((errno = 0, (long)(call) == -1 && errno == (error))                                           \
         ? (void)0                                                                                 \
         : fail(__FILE__, __LINE__, #call " fails with " #error))

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum {
    PAGE = 4096,
    NOBODY = 65534,
    CLOSED_FD = 900,
    NO_SUCH_PID = INT_MAX,
    MILLISECOND = 1000000, /* In nanoseconds. */
    PATIENCE_MS = 10000,   /* Only a test that fails waits this long. */
};

struct test {
    const char *name;
    void (*run)(void);
    struct test *next;
};

static struct {
    struct test *first, **last;
    char failure[512];
    char home[PATH_MAX];
    struct rlimit limits[RLIM_NLIMITS];
    uid_t user;
    gid_t group;
    timer_t timers[8];
    int timer_count;
    bool reads_after_checks;
    volatile sig_atomic_t caught[NSIG];
    siginfo_t last_signal;
} harness = {.last = &harness.first};

static __thread jmp_buf on_failure;

/* Volatile, so that the compiler lets a test pass it to any call. */
__attribute__((unused)) static void *volatile bad_address = (void *)8;

/* A change to any of these inputs makes the program leave its recording in the middle of a test. */
static inline void take_input(void)
{
    int error = errno;
    if (harness.reads_after_checks)
        recv(0, &(char){0}, 1, MSG_DONTWAIT);
    errno = error;
}

static inline _Noreturn void fail(const char *file, int line, const char *condition)
{
    if (!harness.failure[0])
        snprintf(harness.failure, sizeof harness.failure, "%s:%d: %s (errno %d)", basename(file),
                 line, condition, errno);
    longjmp(on_failure, 1);
}

#include "runtime/model/conformance/fixtures.h"

static void reset_signals(void)
{
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++)
        setitimer(which, &(struct itimerval){0}, NULL);
    while (harness.timer_count)
        timer_delete(harness.timers[--harness.timer_count]);
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_IGN); /* Discards what is pending. */
        signal(number, SIG_DFL);
        harness.caught[number] = 0;
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void reset_process(void)
{
    if (geteuid() != harness.user)
        seteuid(harness.user);
    if (getegid() != harness.group)
        setegid(harness.group);
    for (int which = 0; which < RLIM_NLIMITS; which++) {
        struct rlimit now;
        if (getrlimit(which, &now) == 0 && now.rlim_cur != harness.limits[which].rlim_cur)
            setrlimit(which, &(struct rlimit){harness.limits[which].rlim_cur, now.rlim_max});
    }
    /* Closing a pipe that has O_ASYNC raises SIGIO. */
    signal(SIGIO, SIG_IGN);
    close_range(3, ~0U, 0);
    reset_signals();
    umask(022);
    chdir(harness.home);
}

static void enter_fresh_directory(const char *name)
{
    char path[NAME_MAX];
    for (int attempt = 0;; attempt++) {
        snprintf(path, sizeof path, "%s.%d", name, attempt);
        if (mkdir(path, 0755) == 0)
            break;
        CHECK(errno == EEXIST);
    }
    CHECK(chdir(path) == 0);
}

static bool run_test(const struct test *test)
{
    harness.failure[0] = 0;
    if (!setjmp(on_failure)) {
        enter_fresh_directory(test->name);
        errno = 0;
        test->run();
    }
    reset_process();
    if (harness.failure[0])
        dprintf(1, "FAILED %s: %s\n", test->name, harness.failure);
    else
        dprintf(1, "ok %s\n", test->name);
    if (harness.failure[0] && harness.reads_after_checks) {
        dprintf(2, "%s\n", harness.failure);
        abort();
    }
    return !harness.failure[0];
}

static bool run_named_test(const char *name)
{
    for (const struct test *test = harness.first; test; test = test->next)
        if (!strcmp(test->name, name))
            return run_test(test);
    dprintf(1, "FAILED %s: there is no such test\n", name);
    return false;
}

int main(int argc, char **argv)
{
    /* A recording made with 'a' holds none of the calls below, so the model must answer them. */
    char input = 0;
    if (read(0, &input, 1) == 1 && input == 'a')
        return 0;

    if (!getcwd(harness.home, sizeof harness.home)) {
        dprintf(1, "FAILED main: cannot get the working directory (errno %d)\n", errno);
        return 1;
    }
    harness.reads_after_checks = input == 'p';
    harness.user = geteuid();
    harness.group = getegid();
    for (int which = 0; which < RLIM_NLIMITS; which++)
        getrlimit(which, &harness.limits[which]);
    reset_process();

    bool passed = true;
    for (int i = 1; i < argc; i++)
        passed &= run_named_test(argv[i]);
    if (argc == 1)
        for (const struct test *test = harness.first; test; test = test->next)
            passed &= run_test(test);
    return !passed;
}
