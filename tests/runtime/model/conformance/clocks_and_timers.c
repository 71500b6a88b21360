/* Clocks, sleeps, processor time and the timers that send signals. */
#include "runtime/model/conformance/harness.h"
#include <sys/times.h>

static void compute(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

static void compute_for_ms(int count)
{
    int64_t end = now(CLOCK_PROCESS_CPUTIME_ID) + count * MILLISECOND;
    while (now(CLOCK_PROCESS_CPUTIME_ID) < end)
        compute();
}

static int64_t used_time(void)
{
    struct rusage usage;
    struct timeval sum;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
    return sum.tv_sec * 1000000000L + sum.tv_usec * 1000;
}

static void compute_until_timer_fires(int which, int number)
{
    catch_signal(number, 0);
    CHECK(setitimer(which, &(struct itimerval){.it_value = {0, 1000}}, NULL) == 0);
    for (int round = 0; round < 20000 && !caught(number); round++) {
        compute();
        getppid();
    }
    CHECK(caught(number) == 1);
}

static timer_t new_blocked_timer(void)
{
    block(SIGUSR1);
    return new_timer(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL,
                                                         .sigev_signo = SIGUSR1,
                                                         .sigev_value.sival_int = 42});
}

static void arm(timer_t timer, int flags, int64_t first, int64_t interval)
{
    CHECK(timer_settime(timer, flags,
                        &(struct itimerspec){timespec_of(interval), timespec_of(first)},
                        NULL) == 0);
}

TEST(steady_clocks_never_go_back)
{
    static const clockid_t clocks[] = {CLOCK_MONOTONIC,          CLOCK_MONOTONIC_RAW,
                                       CLOCK_MONOTONIC_COARSE,   CLOCK_BOOTTIME,
                                       CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
    for (int i = 0; i < COUNT(clocks); i++) {
        struct timespec step;
        int64_t before = now(clocks[i]);
        CHECK(clock_getres(clocks[i], &step) == 0 && nanoseconds(step) > 0 &&
              now(clocks[i]) >= before);
    }
}

TEST(the_vdso_and_the_syscall_read_one_clock)
{
    struct timespec middle;
    int64_t before = now(CLOCK_MONOTONIC);
    CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &middle) == 0);
    CHECK(before <= nanoseconds(middle) && nanoseconds(middle) <= now(CLOCK_MONOTONIC));
}

TEST(the_wall_clocks_agree)
{
    struct timeval middle;
    time_t before = time(NULL);
    CHECK(gettimeofday(&middle, NULL) == 0 && before <= middle.tv_sec);
    CHECK(middle.tv_sec <= timespec_of(now(CLOCK_REALTIME)).tv_sec);
}

TEST(clocks_check_their_arguments)
{
    struct timespec time;
    CHECK_FAILS(clock_gettime(99, &time), EINVAL);
    CHECK_FAILS(clock_getres(99, &time), EINVAL);
    CHECK_FAILS(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, bad_address), EFAULT);
}

TEST(a_sleep_lasts_at_least_as_asked)
{
    int64_t start = now(CLOCK_MONOTONIC);
    sleep_ms(5);
    CHECK(ms_since(start) >= 5);
}

TEST(an_absolute_sleep_reaches_its_deadline)
{
    struct timespec end = timespec_of(now(CLOCK_REALTIME) + 3 * MILLISECOND);
    CHECK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL) == 0 &&
          now(CLOCK_REALTIME) >= nanoseconds(end));
    CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){0, 1}, NULL) == 0);
}

TEST(a_sleep_checks_its_time)
{
    CHECK_FAILS(nanosleep(&(struct timespec){0, 1000000000}, NULL), EINVAL);
    CHECK_FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
}

TEST(an_interrupted_sleep_gives_the_time_left)
{
    struct timespec left;
    keep_interrupting(SA_RESTART);
    CHECK_FAILS(nanosleep(&(struct timespec){1000, 0}, &left), EINTR);
    CHECK(left.tv_sec > 0 && left.tv_sec <= 1000);
}

TEST(processor_time_does_not_count_sleep)
{
    int64_t start = now(CLOCK_MONOTONIC), used = now(CLOCK_PROCESS_CPUTIME_ID);
    sleep_ms(20);
    used = now(CLOCK_PROCESS_CPUTIME_ID) - used;
    CHECK(used / MILLISECOND <= ms_since(start) - 10);
}

TEST(rusage_counts_what_the_processor_clock_shows)
{
    int64_t before = used_time();
    compute_for_ms(20);
    CHECK(used_time() - before >= 10 * MILLISECOND);
}

TEST(times_advances_with_the_clock)
{
    struct tms usage;
    clock_t before = times(&usage);
    sleep_ms(30);
    CHECK(times(&usage) > before);
}

TEST(a_thread_has_a_processor_clock)
{
    clockid_t clock;
    int64_t before = now(CLOCK_THREAD_CPUTIME_ID);
    CHECK(pthread_getcpuclockid(pthread_self(), &clock) == 0 && now(clock) >= before);
    CHECK(clock_getcpuclockid(getpid(), &clock) == 0 && now(clock) > 0);
}

TEST(alarm_and_the_real_timer_are_one)
{
    struct itimerval left;
    CHECK(alarm(1000) == 0 && getitimer(ITIMER_REAL, &left) == 0);
    CHECK(left.it_value.tv_sec > 0 && left.it_value.tv_sec <= 1000);
    CHECK(alarm(0) > 0 && getitimer(ITIMER_REAL, &left) == 0 && !timerisset(&left.it_value));
}

TEST(the_real_timer_fires_and_repeats)
{
    block(SIGALRM);
    int64_t start = now(CLOCK_MONOTONIC);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL) == 0);
    await_signal(SIGALRM);
    await_signal(SIGALRM);
    CHECK(ms_since(start) >= 4);
}

TEST(setitimer_returns_the_old_setting)
{
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
        struct itimerval old;
        CHECK(setitimer(which, &(struct itimerval){{7, 0}, {1000, 0}}, NULL) == 0);
        CHECK(setitimer(which, &(struct itimerval){0}, &old) == 0);
        CHECK(old.it_interval.tv_sec == 7 && old.it_value.tv_sec > 0);
    }
}

TEST(setitimer_checks_its_arguments)
{
    CHECK_FAILS(setitimer(9, &(struct itimerval){0}, NULL), EINVAL);
    CHECK_FAILS(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1000000}}, NULL),
                EINVAL);
}

TEST(the_profiling_timer_counts_processor_time)
{
    compute_until_timer_fires(ITIMER_PROF, SIGPROF);
}

TEST(the_virtual_timer_counts_user_time)
{
    compute_until_timer_fires(ITIMER_VIRTUAL, SIGVTALRM);
}

TEST(a_timer_sends_its_value_and_disarms)
{
    struct itimerspec left;
    timer_t timer = new_blocked_timer();
    arm(timer, 0, MILLISECOND, 0);
    siginfo_t info = await_signal(SIGUSR1);
    CHECK(info.si_code == SI_TIMER && info.si_int == 42);
    CHECK(timer_gettime(timer, &left) == 0 && nanoseconds(left.it_value) == 0);
}

TEST(a_timer_sends_sigalrm_by_default)
{
    block(SIGALRM);
    arm(new_timer(CLOCK_REALTIME, NULL), TIMER_ABSTIME, 1, 0);
    await_signal(SIGALRM);
}

TEST(overruns_count_expirations_while_the_signal_waits)
{
    timer_t timer = new_blocked_timer();
    arm(timer, 0, MILLISECOND, MILLISECOND);
    sleep_ms(10);
    int overruns = await_signal(SIGUSR1).si_overrun;
    CHECK(overruns >= 8 && timer_getoverrun(timer) == overruns);
}

TEST(a_silent_timer_shows_the_time_left)
{
    struct itimerspec left;
    timer_t timer = new_timer(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE});
    arm(timer, 0, 1000000L * MILLISECOND, 5);
    sleep_ms(1);
    CHECK(timer_gettime(timer, &left) == 0 && left.it_interval.tv_nsec == 5);
    CHECK(left.it_value.tv_sec > 0 && left.it_value.tv_sec < 1000);
}

TEST(a_deleted_timer_is_gone)
{
    struct itimerspec left;
    timer_t timer = new_blocked_timer();
    CHECK(timer_delete(timer) == 0);
    CHECK_FAILS(timer_gettime(timer, &left), EINVAL);
    CHECK_FAILS(timer_create(99, NULL, &timer), EINVAL);
}
