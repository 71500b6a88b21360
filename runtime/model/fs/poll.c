/* poll and select. They report what is really ready in the model. */

#include "model/sched/clock.h"
#include "model/sched/wait.h"
#include "model/net/streams.h"
#include "model/fs/epoll.h"

#define ALWAYS_REPORTED (POLLERR | POLLHUP | POLLNVAL)
#define SELECT_LIMIT 65536

static uint32_t ready_events(int fd, uint32_t wanted)
{
    struct description *description = descriptor_find(fd);
    if (!description)
        return POLLNVAL;
    if (wanted & POLLIN && wanted & POLLOUT)
        stream_expect_write(description->object);
    uint32_t events = any_readiness(description, wanted & (POLLIN | POLLRDNORM | POLLRDHUP)).events;
    events |= (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
    return events & (wanted | ALWAYS_REPORTED);
}

/* Finding only writable descriptors counts as a stall, so a polling loop still gets its input. */
static long finish(long count, bool found_input, uint64_t timeout)
{
    if (count && !found_input && current_task->wait.message)
        wait_not();
    return count ?: wait_at_most(timeout);
}

static long answer_poll(const struct call *call)
{
    uint32_t total = call->args[1], seen = 0;
    int milliseconds = call->args[2];
    uint64_t timeout = call->number == SYS_ppoll ? clock_fetch_timespec(call->args[2])
                       : milliseconds < 0        ? FOREVER
                                                 : milliseconds * MILLISECOND;
    if (total > descriptor_limit)
        return -EINVAL;
    long count = 0;
    for (struct pollfd *item = (void *)call->args[0], copy; total--; item++) {
        FETCH(copy, item);
        copy.revents = copy.fd < 0 ? 0 : ready_events(copy.fd, (uint16_t)copy.events);
        STORE(&item->revents, copy.revents);
        count += copy.revents != 0;
        seen |= copy.revents;
    }
    return finish(count, seen & ~(POLLOUT | POLLWRNORM), timeout);
}

static uint64_t select_timeout(const struct call *call)
{
    struct timeval time;
    if (call->number == SYS_pselect6 || !call->args[4])
        return clock_fetch_timespec(call->args[4]);
    FETCH(time, call->args[4]);
    return clock_from_timespec((struct timespec){time.tv_sec + time.tv_usec / 1000000,
                                                 time.tv_usec % 1000000 * MICROSECOND});
}

static void store_time_left(const struct call *call)
{
    uint64_t deadline = current_task->wait.deadline;
    if (!call->args[4] || !deadline)
        return;
    struct timespec left = clock_to_timespec(deadline - MIN(deadline, model.now));
    left.tv_nsec /= call->number == SYS_select ? MICROSECOND : 1;
    STORE(call->args[4], left);
}

static long answer_select(const struct call *call)
{
    static const uint32_t asks[3] = {POLLIN, POLLOUT, POLLPRI};
    static const uint32_t counts[3] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    uint64_t sets[3][SELECT_LIMIT / 64], timeout = select_timeout(call);
    int total = MIN((int)call->args[0], (long)MIN(descriptor_limit, SELECT_LIMIT));
    if (total < 0)
        return -EINVAL;
    /* The kernel stops at the end of its table, so programs get away with a count too large. */
    while (total > FD_SETSIZE && !descriptor_find(total - 1))
        total--;
    size_t size = ROUND_UP(total, 64) / 8;
    long ready[3] = {0};
    for (int i = 0; i < 3; i++) {
        if (!call->args[1 + i])
            continue;
        fetch(sets[i], call->args[1 + i], size);
        for (int fd = 0; fd < (int)size * 8; fd++) {
            uint64_t bit = 1UL << fd % 64;
            uint32_t events = fd < total && sets[i][fd / 64] & bit ? ready_events(fd, asks[i]) : 0;
            if (events & POLLNVAL)
                return -EBADF;
            if (events & counts[i])
                ready[i]++;
            else
                sets[i][fd / 64] &= ~bit;
        }
    }
    long result = finish(ready[0] + ready[1] + ready[2], ready[0], timeout);
    if (result == BLOCKED)
        return result;
    for (int i = 0; i < 3; i++)
        if (call->args[1 + i])
            store(call->args[1 + i], sets[i], size);
    store_time_left(call);
    return result;
}

const struct answerer poll_calls[] = {
    {SYS_poll, answer_poll, NULL},
    {SYS_ppoll, answer_poll, NULL},
    {SYS_select, answer_select, NULL},
    {SYS_pselect6, answer_select, NULL},
    {0},
};
