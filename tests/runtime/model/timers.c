/* timer_create with a helper thread, timerfd, signalfd and eventfd, under poll. */
#include "runtime/model/check.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

static void notify(union sigval value)
{
    CHECK(!eventfd_write(value.sival_int, 5));
}

static void await(int fd)
{
    CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) == 1);
}

int main(void)
{
    struct itimerspec soon = {.it_value.tv_nsec = 3000000};
    struct signalfd_siginfo info;
    sigset_t set;
    timer_t timer;
    uint64_t count;
    CHECK(!sigemptyset(&set) && !sigaddset(&set, SIGUSR1) && !sigprocmask(SIG_BLOCK, &set, NULL));
    int event = eventfd(0, 0), clock = timerfd_create(CLOCK_MONOTONIC, 0);
    read_input();
    int signals = signalfd(-1, &set, 0);
    struct sigevent how = {.sigev_notify = SIGEV_THREAD,
                           .sigev_notify_function = notify,
                           .sigev_value.sival_int = event};
    CHECK(!timer_create(CLOCK_MONOTONIC, &how, &timer) && !timer_settime(timer, 0, &soon, NULL));
    await(event);
    CHECK(!eventfd_read(event, &count) && count == 5 && !timer_delete(timer));
    CHECK(!timerfd_settime(clock, 0, &soon, NULL));
    await(clock);
    CHECK(read(clock, &count, 8) == 8 && count == 1 && !kill(getpid(), SIGUSR1));
    await(signals);
    CHECK(read(signals, &info, sizeof info) == sizeof info && info.ssi_signo == SIGUSR1);
    SAY("%d\n", info.ssi_pid);
}
