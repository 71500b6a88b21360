/* Sends blocked signals to this process, and takes them from its queues. */
#include "interpreter.h"

#include <sys/signalfd.h>

/* SIGPIPE also comes from writes. The last two are real-time signals, which queue. */
static const struct named signals[] = {
    NAMED(SIGUSR1), NAMED(SIGUSR2), NAMED(SIGPIPE), {40, "SIG40"}, {41, "SIG41"}};

void block_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaddset(&set, signals[i].value);
    CHECK(!sigprocmask(SIG_SETMASK, &set, NULL));
    for (size_t i = 0; i < COUNT(signals); i++)
        on(signals[i].value, SIG_DFL, 0);
}

static struct named pick_set(sigset_t *set)
{
    struct named names = NO_FLAGS;
    sigemptyset(set);
    for (size_t i = 0; i < COUNT(signals); i++) {
        if (one_in(3))
            continue;
        sigaddset(set, signals[i].value);
        add_flag(&names, 0, signals[i].text);
    }
    return names;
}

static void do_kill(void)
{
    struct named sent = signals[below(COUNT(signals))];
    if (one_in(3))
        CALL(tgkill(getpid(), gettid(), sent.value), "tgkill(self, %s)", sent.text);
    else
        CALL(kill(getpid(), sent.value), "kill(self, %s)", sent.text);
}

static void do_sigqueue(void)
{
    struct named sent = signals[below(COUNT(signals))];
    long value = below(100);
    CALL(sigqueue(getpid(), sent.value, (union sigval){.sival_ptr = (void *)value}),
         "sigqueue(self, %s, %ld)", sent.text, value);
}

static void do_sigpending(void)
{
    sigset_t set;
    if (!CALL(sigpending(&set), "sigpending()"))
        for (size_t i = 0; i < COUNT(signals); i++)
            if (sigismember(&set, signals[i].value))
                printf(" %s", signals[i].text);
}

static void show_sender(int code, int value, pid_t sender)
{
    printf(" code=%d value=%d from=%s", code, code == SI_QUEUE ? value : 0,
           sender == getpid() ? "self" : "other");
}

static void do_sigtimedwait(void)
{
    sigset_t set;
    siginfo_t info;
    struct named names = pick_set(&set);
    if (CALL(syscall(SYS_rt_sigtimedwait, &set, &info, &(struct timespec){0}, sizeof(uint64_t)),
             "sigtimedwait(%s)", names.text) > 0)
        show_sender(info.si_code, info.si_int, info.si_pid);
}

static void do_signalfd(void)
{
    sigset_t set;
    struct named names = pick_set(&set);
    int old = one_in(3) ? pick_fd(SIGNALFD, ANY) : -1;
    int fd =
        CALL(signalfd(old, &set, SFD_NONBLOCK), "signalfd(%d, %s, SFD_NONBLOCK)", old, names.text);
    if (old < 0)
        opened(fd, SIGNALFD);
}

static void do_signalfd_read(void)
{
    struct signalfd_siginfo infos[3];
    int fd = pick_fd(SIGNALFD, SIGNALFD), size = PICK(int, 100, 128, 128, 200, 256, sizeof infos);
    if (!is(fd, SIGNALFD))
        return;
    long result = CALL(read(fd, infos, size), "read(%d, %d)", fd, size);
    for (long i = 0; i < result / (long)sizeof *infos; i++) {
        printf(" signal=%u", infos[i].ssi_signo);
        show_sender(infos[i].ssi_code, infos[i].ssi_int, infos[i].ssi_pid);
    }
}

const struct call signal_calls[] = {ROW(kill, 5),
                                    ROW(sigqueue, 4),
                                    ROW(sigpending, 3),
                                    ROW(sigtimedwait, 6),
                                    ROW(signalfd, 3),
                                    ROW(signalfd_read, 5),
                                    {0}};
