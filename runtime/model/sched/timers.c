/* Timers on the model's clock. */
#include "model/sched/timers.h"

#include <sys/time.h>
#include <sys/timerfd.h>

#include "model/sched/clock.h"
#include "model/fs/descriptors.h"
#include "model/sched/wait.h"
#include "model/proc/signals.h"

#define INTERVAL_TIMERS 3

struct signal_timer {
    struct signal_timer *next;
    struct timer timer;
    int id; /* an interval timer's is -1 - which */
    int signal;
    uint32_t thread;
    union sigval value;
};

static struct {
    struct signal_timer *list;
    int next_id;
} timers PROGRAM_STATE;

uint64_t timer_consume(struct timer *timer)
{
    if (!timer->deadline || timer->deadline > model.now)
        return 0;
    uint64_t count = timer->interval ? 1 + (model.now - timer->deadline) / timer->interval : 1;
    timer->deadline = timer->interval ? timer->deadline + count * timer->interval : 0;
    return count;
}

/* CPU-time timers never fire: waiting uses no CPU time, and runs are too short to use much. */
static bool can_fire(const struct signal_timer *entry)
{
    int clock = entry->timer.clock;
    return entry->signal && clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID &&
           clock != CLOCK_THREAD_CPUTIME_ID;
}

void timers_diverge(void)
{
    /* Expirations up to now were already delivered in the recording. */
    for (struct signal_timer *entry = timers.list; entry; entry = entry->next)
        timer_consume(&entry->timer);
}

void timers_expire(void)
{
    for (struct signal_timer *entry = timers.list; entry; entry = entry->next) {
        if (!can_fire(entry) || !timer_consume(&entry->timer))
            continue;
        siginfo_t info = {.si_signo = entry->signal,
                          .si_code = entry->id < 0 ? SI_KERNEL : SI_TIMER};
        if (entry->id >= 0)
            info.si_timerid = entry->id, info.si_value = entry->value;
        signals_send(&info, entry->thread);
    }
}

uint64_t timers_next_signal(void)
{
    uint64_t next = 0;
    for (struct signal_timer *entry = timers.list; entry; entry = entry->next)
        if (can_fire(entry) && entry->timer.deadline && (!next || entry->timer.deadline < next))
            next = entry->timer.deadline;
    return next;
}

void timers_forget(void)
{
    for (struct signal_timer **link = &timers.list; *link;)
        if ((*link)->id >= 0)
            *link = (*link)->next;
        else
            link = &(*link)->next;
}

static struct signal_timer **find(int id)
{
    struct signal_timer **link = &timers.list;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static struct signal_timer *add(int id, int clock, int signal)
{
    struct signal_timer *entry = model_allocate(sizeof *entry);
    *entry = (struct signal_timer){timers.list, {.clock = clock}, id, signal, 0, {0}};
    return timers.list = entry;
}

static struct timer *interval_timer(uint32_t which)
{
    static const int signals[INTERVAL_TIMERS] = {SIGALRM, SIGVTALRM, SIGPROF};
    if (which >= INTERVAL_TIMERS)
        model_fail(-EINVAL);
    int id = -1 - which, clock = which ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    return &(*find(id) ?: add(id, clock, signals[which]))->timer;
}

static uint64_t time_left(const struct timer *timer)
{
    struct timer copy = *timer;
    timer_consume(&copy);
    return copy.deadline ? copy.deadline - model.now : 0;
}

/* unit is the nanoseconds per fraction: that is all in which itimerval and itimerspec differ. */
static void exchange(struct timer *timer, uint64_t wanted, uint64_t previous, bool absolute,
                     uint64_t unit)
{
    struct itimerspec new,
        old = {clock_to_timespec(timer->interval), clock_to_timespec(time_left(timer))};
    if (wanted) {
        FETCH(new, wanted);
        new.it_interval.tv_nsec *= unit, new.it_value.tv_nsec *= unit;
        uint64_t value = MIN(clock_from_timespec(new.it_value), INT64_MAX / 2);
        timer->interval = MIN(clock_from_timespec(new.it_interval), INT64_MAX / 2);
        timer->deadline = !value     ? 0
                          : absolute ? clock_to_model(timer->clock, value)
                                     : model.now + value;
        wait_wake_all();
    }
    old.it_interval.tv_nsec /= unit, old.it_value.tv_nsec /= unit;
    if (previous && !model.following)
        STORE(previous, old);
}

static long answer_alarm(const struct call *call)
{
    struct timer *timer = interval_timer(ITIMER_REAL);
    uint64_t left = time_left(timer), seconds = (uint32_t)call->args[0];
    timer->deadline = seconds ? model.now + seconds * SECOND : 0;
    timer->interval = 0;
    return left ? MAX((left + SECOND / 2) / SECOND, 1) : 0;
}

static long answer_itimer(const struct call *call)
{
    bool sets = call->number == SYS_setitimer;
    exchange(interval_timer(call->args[0]), sets ? call->args[1] : 0, call->args[1 + sets], false,
             MICROSECOND);
    return 0;
}

static long answer_timer_create(const struct call *call)
{
    int id = timers.next_id;
    if (model.following)
        memcpy(&id, event_part(model.following, 2).data, sizeof id);
    struct sigevent event = {.sigev_signo = SIGALRM, .sigev_value.sival_int = id};
    if (call->args[1])
        FETCH(event, call->args[1]);
    if (event.sigev_notify != SIGEV_NONE && (event.sigev_signo < 1 || event.sigev_signo > 64))
        return -EINVAL;
    STORE(call->args[2], id);
    struct signal_timer *entry =
        add(id, call->args[0], event.sigev_notify == SIGEV_NONE ? 0 : event.sigev_signo);
    entry->value = event.sigev_value;
    entry->thread = event.sigev_notify == SIGEV_THREAD_ID ? event._sigev_un._tid : 0;
    timers.next_id = id + 1;
    return 0;
}

static long answer_timer(const struct call *call)
{
    const uint64_t *args = call->args;
    struct signal_timer **link = find(args[0]);
    if ((int)args[0] < 0 || !*link)
        return -EINVAL;
    if (call->number == SYS_timer_settime)
        exchange(&(*link)->timer, args[2], args[3], args[1] & TIMER_ABSTIME, 1);
    else if (call->number == SYS_timer_gettime)
        exchange(&(*link)->timer, 0, args[1], false, 1);
    else if (call->number == SYS_timer_delete)
        *link = (*link)->next;
    return 0;
}

static long answer_timerfd_create(const struct call *call)
{
    struct object *object = object_new(NODE_TIMERFD, 0600);
    object->timer.clock = call->args[0];
    return descriptor_open(object, O_RDWR | call->args[1]);
}

static long follow_timerfd_create(const struct call *call)
{
    object_of_node(model.following_node)->timer.clock = call->args[0];
    return 0;
}

static long answer_timerfd(const struct call *call)
{
    const uint64_t *args = call->args;
    struct object *object = descriptor(args[0])->object;
    if (object->kind != NODE_TIMERFD)
        return -EINVAL;
    if (call->number == SYS_timerfd_settime)
        exchange(&object->timer, args[2], args[3], args[1] & TFD_TIMER_ABSTIME, 1);
    else
        exchange(&object->timer, 0, args[1], false, 1);
    return 0;
}

const struct answerer timer_calls[] = {
    {SYS_alarm, answer_alarm, answer_alarm},
    {SYS_setitimer, answer_itimer, answer_itimer},
    {SYS_getitimer, answer_itimer, NULL},
    {SYS_timer_create, answer_timer_create, answer_timer_create},
    {SYS_timer_settime, answer_timer, answer_timer},
    {SYS_timer_delete, answer_timer, answer_timer},
    {SYS_timer_gettime, answer_timer, NULL},
    {SYS_timer_getoverrun, answer_timer, NULL},
    {SYS_timerfd_create, answer_timerfd_create, follow_timerfd_create},
    {SYS_timerfd_settime, answer_timerfd, answer_timerfd},
    {SYS_timerfd_gettime, answer_timerfd, NULL},
    {0},
};
