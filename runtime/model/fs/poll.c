/* poll and select. They report what is really ready in the model. */
#include "model/fs/descriptors.h"
#include "model/fs/stream.h"
#include "model/proc/signals.h"
#include "model/sched/clock.h"
#include "model/sched/wait.h"

#define ALWAYS_REPORTED (POLLERR | POLLHUP | POLLNVAL)
#define SELECT_LIMIT 65536

static uint32_t ready_events(int fd, uint32_t wanted)
{
    struct file *file = descriptor_find(fd);
    if (!file || file->flags & O_PATH)
        return POLLNVAL;
    if (file->stream && wanted & POLLIN && wanted & POLLOUT)
        stream_expect_write(file->stream);
    return file_poll(file, wanted).events & (wanted | ALWAYS_REPORTED);
}

/* Finding only writable descriptors counts as a stall, so a polling loop still gets its input. */
static long finish(long count, bool found_input, uint64_t timeout)
{
    if (count && !found_input && current_task->wait.message)
        wait_not();
    /* A signal that the call's own mask lets through comes before a timeout of 0. */
    if (!count && signals_due(current_task->wait.signals))
        return BLOCKED;
    return count ?: wait_at_most(timeout);
}

static void use_mask(const uint64_t *mask, size_t size)
{
    if (mask && size != sizeof *mask)
        kernel_fail(-EINVAL);
    current_task->wait.signals = mask ? ~FETCH(mask) : 0;
}

static uint64_t time_left(uint64_t timeout)
{
    uint64_t deadline = current_task->wait.deadline;
    return deadline ? deadline - MIN(deadline, kernel.now) : timeout;
}

static long poll_for(struct pollfd *items, uint32_t total, uint64_t timeout)
{
    uint32_t seen = 0;
    long count = 0;
    if (total > current_process->limits[RLIMIT_NOFILE].rlim_cur)
        return -EINVAL;
    for (uint32_t i = 0; i < total; i++) {
        struct pollfd item = FETCH(&items[i]);
        uint32_t events = item.fd < 0 ? 0 : ready_events(item.fd, (uint16_t)item.events);
        STORE(&items[i].revents, events);
        count += events != 0;
        seen |= events;
    }
    return finish(count, seen & ~WRITABLE, timeout);
}

SYSCALL(poll, struct pollfd *items, uint32_t total, int milliseconds)
{
    return poll_for(items, total, milliseconds < 0 ? FOREVER : milliseconds * MILLISECOND);
}

SYSCALL(ppoll, struct pollfd *items, uint32_t total, struct timespec *time, const uint64_t *mask,
        size_t size)
{
    uint64_t timeout = clock_fetch_timespec(time);
    use_mask(mask, size);
    long result = poll_for(items, total, timeout);
    if (result >= 0 && timeout && timeout != FOREVER)
        STORE(time, clock_to_timespec(time_left(timeout)));
    return result;
}

static long select_for(int total, uint64_t *given[3], uint64_t timeout)
{
    static const uint32_t asks[3] = {READABLE, WRITABLE, POLLPRI};
    static const uint32_t also[3] = {POLLHUP | POLLERR, POLLERR, 0};
    uint64_t sets[3][SELECT_LIMIT / 64];
    long ready[3] = {0};
    if (total < 0)
        return -EINVAL;
    /* The kernel stops at the end of its table, so programs get away with a count too large. */
    for (total = MIN(total, SELECT_LIMIT); total > FD_SETSIZE && !descriptor_find(total - 1);)
        total--;
    size_t size = ROUND_UP(total, 64) / 8;
    for (int i = 0; i < 3; i++) {
        fetch(sets[i], given[i], given[i] ? size : 0);
        for (int fd = 0; given[i] && fd < (int)size * 8; fd++) {
            uint64_t rest = sets[i][fd / 64] >> fd % 64;
            fd = rest ? fd + __builtin_ctzl(rest) : fd | 63;
            uint64_t bit = 1UL << fd % 64;
            uint32_t events = fd < total && rest ? ready_events(fd, asks[i]) : 0;
            if (events & POLLNVAL)
                return -EBADF;
            if (events & (asks[i] | also[i]))
                ready[i]++;
            else
                sets[i][fd / 64] &= ~bit;
        }
    }
    long result = must(finish(ready[0] + ready[1] + ready[2], ready[0], timeout));
    for (int i = 0; i < 3; i++)
        store(given[i], sets[i], given[i] ? size : 0);
    return result;
}

SYSCALL(select, int total, uint64_t *readers, uint64_t *writers, uint64_t *urgent,
        struct timeval *time)
{
    struct timeval given = time ? FETCH(time) : (struct timeval){0};
    given = (struct timeval){given.tv_sec + given.tv_usec / 1000000, given.tv_usec % 1000000};
    uint64_t timeout = time ? clock_from_timeval(given) : FOREVER;
    long result = select_for(total, (uint64_t *[]){readers, writers, urgent}, timeout);
    if (timeout && timeout != FOREVER)
        STORE(time, clock_to_timeval(time_left(timeout)));
    return result;
}

SYSCALL(pselect6, int total, uint64_t *readers, uint64_t *writers, uint64_t *urgent,
        struct timespec *time, const struct iovec *mask)
{
    uint64_t timeout = clock_fetch_timespec(time);
    if (mask)
        use_mask(FETCH(&mask->iov_base), FETCH(&mask->iov_len));
    long result = select_for(total, (uint64_t *[]){readers, writers, urgent}, timeout);
    if (timeout && timeout != FOREVER)
        STORE(time, clock_to_timespec(time_left(timeout)));
    return result;
}
