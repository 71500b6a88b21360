/* Timers that send signals. */
#include "model/sched/timers.h"

#include "intercept/signals.h"
#include "model/proc/signals.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

#define LONGEST (INT64_MAX / 2)

struct signal_timer {
    struct signal_timer *next;
    struct timer timer;
    int id; /* an interval timer's is -1 - which */
    int signal, overrun;
    uint32_t thread;
    union sigval value;
};

#define FOR_EACH_TIMER(entry)                                                                      \
    for (struct signal_timer *entry = current_process->timers; entry; entry = entry->next)

static uint64_t now_for(const struct timer *timer)
{
    return clock_is_cpu_time(timer->clock) ? current_process->cpu_time : kernel.now;
}

uint64_t timer_consume(struct timer *timer)
{
    uint64_t now = now_for(timer);
    if (!timer->deadline || timer->deadline > now)
        return 0;
    uint64_t count = timer->interval ? 1 + (now - timer->deadline) / timer->interval : 1;
    timer->deadline = timer->interval ? timer->deadline + count * timer->interval : 0;
    return count;
}

struct itimerspec timer_setting(const struct timer *timer)
{
    struct timer copy = *timer;
    timer_consume(&copy);
    return (struct itimerspec){
        clock_to_timespec(copy.interval),
        clock_to_timespec(copy.deadline ? copy.deadline - now_for(timer) : 0)};
}

struct itimerspec timer_set(struct timer *timer, struct itimerspec setting, bool is_absolute)
{
    struct itimerspec old = timer_setting(timer);
    uint64_t value = MIN(clock_from_timespec(setting.it_value), LONGEST);
    timer->interval = MIN(clock_from_timespec(setting.it_interval), LONGEST);
    int64_t left = is_absolute ? value - clock_read(timer->clock) : value;
    timer->deadline = value ? MAX((int64_t)now_for(timer) + left, 1) : 0;
    wait_wake_all();
    return old;
}

static void expire(struct signal_timer *entry)
{
    uint64_t count = entry->signal ? timer_consume(&entry->timer) : 0;
    if (!count)
        return;
    siginfo_t info = {.si_signo = entry->signal, .si_code = entry->id < 0 ? SI_KERNEL : SI_TIMER};
    if (entry->id >= 0) {
        info.si_timerid = entry->id;
        info.si_value = entry->value;
        info.si_overrun = MIN(count - 1, INT32_MAX);
    }
    struct task *task = entry->thread ? task_find(entry->thread) : NULL;
    if (task || !entry->thread)
        signals_send_for_timer(&info, task, &entry->overrun);
}

void timers_expire(void)
{
    FOR_EACH_TIMER(entry)
        expire(entry);
}

static struct signal_timer *first_for(int signal)
{
    struct signal_timer *first = NULL;
    FOR_EACH_TIMER(entry)
        if (entry->signal == signal && entry->timer.deadline &&
            (!first || entry->timer.deadline < first->timer.deadline))
            first = entry;
    return first;
}

bool timers_hasten(int signal)
{
    const struct signal_timer *first = first_for(signal);
    uint64_t now = first ? now_for(&first->timer) : 0;
    uint64_t left = first && first->timer.deadline > now ? first->timer.deadline - now : 0;
    if (!first || left > LONGEST_DELAY)
        return false;
    if (clock_is_cpu_time(first->timer.clock))
        clock_spend(left);
    else
        kernel.now += left;
    kernel.time_lost += left;
    timers_expire();
    wait_wake_all();
    return true;
}

uint64_t timers_signals(void)
{
    uint64_t set = 0;
    FOR_EACH_TIMER(entry)
        set |= entry->signal && entry->timer.deadline ? SIGNAL_BIT(entry->signal) : 0;
    return set;
}

void timers_expire_for(int signal)
{
    struct signal_timer *first = first_for(signal);
    if (!first)
        return;
    first->timer.deadline = MIN(first->timer.deadline, MAX(now_for(&first->timer), 1));
    expire(first);
}

static uint64_t next_deadline(bool in_cpu_time)
{
    uint64_t next = 0;
    FOR_EACH_TIMER(entry)
        if (entry->signal && clock_is_cpu_time(entry->timer.clock) == in_cpu_time)
            next = sooner(next, entry->timer.deadline);
    return next;
}

uint64_t timers_next_signal(void)
{
    return next_deadline(false);
}

uint64_t timers_cpu_time_left(void)
{
    uint64_t deadline = next_deadline(true), now = current_process->cpu_time;
    return !deadline ? 0 : deadline > now ? deadline - now : 1;
}

void timers_forget(void)
{
    for (struct signal_timer **link = &current_process->timers; *link;)
        if ((*link)->id >= 0)
            *link = (*link)->next;
        else
            link = &(*link)->next;
}

static struct signal_timer **find(int id)
{
    struct signal_timer **link = &current_process->timers;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static struct signal_timer *add(int id, int clock, int signal)
{
    return current_process->timers = NEW(struct signal_timer, .next = current_process->timers,
                                         .timer.clock = clock, .id = id, .signal = signal);
}

static struct timer *interval_timer(uint32_t which)
{
    static const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF};
    if (which >= COUNT(signals))
        kernel_fail(-EINVAL);
    int id = -1 - which, clock = which ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    return &(*find(id) ?: add(id, clock, signals[which]))->timer;
}

static struct itimerval in_microseconds(struct itimerspec setting)
{
    return (struct itimerval){clock_to_timeval(clock_from_timespec(setting.it_interval)),
                              clock_to_timeval(clock_from_timespec(setting.it_value))};
}

SYSCALL(alarm, unsigned seconds)
{
    struct itimerspec setting = {.it_value = {seconds, 0}};
    uint64_t left =
        clock_from_timespec(timer_set(interval_timer(ITIMER_REAL), setting, false).it_value);
    return left ? MAX((left + SECOND / 2) / SECOND, 1) : 0;
}

SYSCALL(getitimer, int which, struct itimerval *setting)
{
    STORE(setting, in_microseconds(timer_setting(interval_timer(which))));
    return 0;
}

SYSCALL(setitimer, int which, const struct itimerval *wanted, struct itimerval *previous)
{
    struct itimerval given = wanted ? FETCH(wanted) : (struct itimerval){0};
    uint64_t value = clock_from_timeval(given.it_value);
    uint64_t interval = clock_from_timeval(given.it_interval);
    struct itimerspec setting = {clock_to_timespec(value ? interval : 0), clock_to_timespec(value)};
    struct itimerspec old = timer_set(interval_timer(which), setting, false);
    STORE_IF_ASKED(previous, in_microseconds(old));
    return 0;
}

SYSCALL(timer_create, int clock, const struct sigevent *given, int *made)
{
    int id = current_process->next_timer_id;
    struct sigevent event =
        given ? FETCH(given) : (struct sigevent){.sigev_signo = SIGALRM, .sigev_value = {id}};
    bool is_silent = event.sigev_notify == SIGEV_NONE;
    uint32_t thread = event.sigev_notify == SIGEV_THREAD_ID ? event._sigev_un._tid : 0;
    clock_read(clock);
    if (clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME_COARSE ||
        clock == CLOCK_MONOTONIC_COARSE)
        return -EOPNOTSUPP;
    if ((!is_silent && (event.sigev_signo < 1 || event.sigev_signo > SIGNAL_LIMIT)) ||
        (event.sigev_notify == SIGEV_THREAD_ID ? !task_find(thread)
                                               : (unsigned)event.sigev_notify > SIGEV_THREAD))
        return -EINVAL;
    STORE(made, id);
    struct signal_timer *entry = add(id, clock, is_silent ? 0 : event.sigev_signo);
    entry->value = event.sigev_value;
    entry->thread = thread;
    current_process->next_timer_id++;
    return 0;
}

static struct signal_timer *posix_timer(int id)
{
    if (id < 0 || !*find(id))
        kernel_fail(-EINVAL);
    return *find(id);
}

SYSCALL(timer_settime, int id, int flags, const struct itimerspec *wanted,
        struct itimerspec *previous)
{
    struct signal_timer *entry = posix_timer(id);
    if (!wanted)
        return -EINVAL;
    struct itimerspec old = timer_set(&entry->timer, FETCH(wanted), flags & TIMER_ABSTIME);
    entry->timer.interval = entry->timer.deadline ? entry->timer.interval : 0;
    entry->overrun = 0;
    expire(entry);
    STORE_IF_ASKED(previous, old);
    return 0;
}

SYSCALL(timer_gettime, int id, struct itimerspec *setting)
{
    STORE(setting, timer_setting(&posix_timer(id)->timer));
    return 0;
}

SYSCALL(timer_getoverrun, int id)
{
    return posix_timer(id)->overrun;
}

SYSCALL(timer_delete, int id)
{
    struct signal_timer *entry = posix_timer(id);
    *find(id) = entry->next;
    return 0;
}
