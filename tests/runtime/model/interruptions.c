/* A signal ends a read with EINTR, or restarts it; sleeps and sigsuspend always end. */
#include "runtime/model/check.h"

static int ends[2], rings;

static void count(int number)
{
    rings += number == SIGALRM;
}

static void feed(int number)
{
    CHECK(write(ends[1], &number, 1) == 1);
}

static void ring_often(long microseconds)
{
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL));
}

int main(void)
{
    char byte;
    struct timespec left;
    sigset_t only, none;
    read_input();
    CHECK(!pipe(ends));
    on(SIGALRM, count, 0);
    ring_often(5000);
    CHECK(read(ends[0], &byte, 1) < 0 && errno == EINTR);
    CHECK(nanosleep(&(struct timespec){100, 0}, &left) < 0 && errno == EINTR && left.tv_sec > 50);
    ring_often(0);
    on(SIGALRM, feed, SA_RESTART);
    alarm_in(5);
    CHECK(read(ends[0], &byte, 1) == 1 && byte == SIGALRM);

    on(SIGALRM, count, SA_RESETHAND);
    CHECK(!sigemptyset(&none) && !sigemptyset(&only) && !sigaddset(&only, SIGALRM));
    CHECK(!sigprocmask(SIG_BLOCK, &only, NULL) && !raise(SIGALRM));
    int before = rings;
    CHECK(!sigpending(&only) && sigismember(&only, SIGALRM));
    CHECK(sigsuspend(&none) < 0 && rings == before + 1 && signal(SIGALRM, SIG_DFL) == SIG_DFL);
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &only) && sigismember(&only, SIGALRM));
    SAY("%ld\n", left.tv_nsec);
}
