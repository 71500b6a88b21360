/* timerfd: a timer behind a descriptor. */
#include "model/fs/timerfd.h"

#include <sys/timerfd.h>

#include "model/fs/descriptors.h"
#include "model/sched/timers.h"
#include "model/sched/wait.h"

static long read_expirations(struct file *file, struct transfer *transfer)
{
    struct timer *timer = file->data;
    if (transfer->size < sizeof(uint64_t))
        return -EINVAL;
    uint64_t count = timer_consume(timer);
    wait_for_timer(timer->deadline);
    if (!count)
        return file_would_block(file, transfer->flags, FOREVER);
    transfer_store(transfer, 0, &count, sizeof count);
    return sizeof count;
}

static struct readiness poll_timer(struct file *file, uint32_t wanted)
{
    uint64_t deadline = ((struct timer *)file->data)->deadline;
    if (deadline > kernel.now && wanted & POLLIN)
        wait_for_timer(deadline);
    bool has_expired = deadline && deadline <= kernel.now;
    return (struct readiness){has_expired ? POLLIN : 0, has_expired ? deadline : 0};
}

static const struct file_operations operations = {.name = "[timerfd]",
                                                  .read = read_expirations,
                                                  .poll = poll_timer,
                                                  .seek = file_seek_nowhere,
                                                  .depends_on_outside = true};

struct timer *timerfd_timer(const struct file *file)
{
    return file->operations == &operations ? file->data : NULL;
}

SYSCALL(timerfd_create, int clock, int flags)
{
    if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM)
        return INCONCLUSIVE;
    if (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK) ||
        (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME))
        return -EINVAL;
    return descriptor_add_anonymous(&operations, O_RDWR | flags, NEW(struct timer, .clock = clock));
}

static struct timer *timer_of(int fd)
{
    struct timer *timer = timerfd_timer(descriptor(fd));
    if (!timer)
        kernel_fail(-EINVAL);
    return timer;
}

SYSCALL(timerfd_settime, int fd, int flags, const struct itimerspec *wanted,
        struct itimerspec *previous)
{
    struct itimerspec setting = FETCH(wanted);
    if (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET))
        return -EINVAL;
    struct itimerspec old = timer_set(timer_of(fd), setting, flags & TFD_TIMER_ABSTIME);
    STORE_IF_ASKED(previous, old);
    return 0;
}

SYSCALL(timerfd_gettime, int fd, struct itimerspec *setting)
{
    STORE(setting, timer_setting(timer_of(fd)));
    return 0;
}
