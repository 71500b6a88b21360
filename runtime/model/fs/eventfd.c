/* eventfd: a counter behind a descriptor. */
#include <sys/eventfd.h>

#include "model/fs/descriptors.h"
#include "model/fs/stream.h"
#include "model/sched/wait.h"

#define LARGEST (UINT64_MAX - 1)

struct eventfd {
    uint64_t count;
    struct wakeups wakeups;
    bool is_semaphore;
};

static long read_count(struct file *file, struct transfer *transfer)
{
    struct eventfd *event = file->data;
    uint64_t count = event->is_semaphore ? 1 : event->count;
    if (transfer->size < sizeof count)
        return -EINVAL;
    if (!event->count)
        return file_would_block(file, transfer->flags, FOREVER);
    event->count -= count;
    file_wake_writers(NULL, &event->wakeups);
    transfer_store(transfer, 0, &count, sizeof count);
    return sizeof count;
}

static long add_count(struct file *file, struct transfer *transfer)
{
    struct eventfd *event = file->data;
    uint64_t count;
    if (transfer->size < sizeof count)
        return -EINVAL;
    transfer_fetch(transfer, 0, &count, sizeof count);
    if (count > LARGEST)
        return -EINVAL;
    if (count > LARGEST - event->count)
        return file_would_block(file, transfer->flags, FOREVER);
    event->count += count;
    file_wake_readers(NULL, &event->wakeups);
    return sizeof count;
}

static struct readiness poll_count(struct file *file, uint32_t wanted)
{
    const struct eventfd *event = file->data;
    return (struct readiness){(event->count ? POLLIN : 0) | (event->count < LARGEST ? POLLOUT : 0),
                              wakeups_stamp(event->wakeups, wanted)};
}

SYSCALL(eventfd2, unsigned count, int flags)
{
    static const struct file_operations operations = {.name = "[eventfd]",
                                                      .read = read_count,
                                                      .write = add_count,
                                                      .poll = poll_count,
                                                      .seek = file_seek_nowhere};
    if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
        return -EINVAL;
    struct eventfd *event =
        NEW(struct eventfd, .count = count, .is_semaphore = flags & EFD_SEMAPHORE);
    return descriptor_add_anonymous(&operations, O_RDWR | (flags & ~EFD_SEMAPHORE), event);
}

SYSCALL(eventfd, unsigned count)
{
    return answer_eventfd2(count, 0);
}
