/* Descriptors that deliver counts and signals. */
#include "model/fs/eventfd.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "model/sched/timers.h"
#include "model/sched/wait.h"
#include "model/proc/signals.h"

long event_create(const struct call *call)
{
    int flags = call->number == SYS_eventfd2 ? call->args[1] : 0;
    struct object *object =
        model.following ? object_of_node(model.following_node) : object_new(NODE_EVENTFD, 0600);
    object->event.count = (uint32_t)call->args[0];
    object->event.is_semaphore = flags & EFD_SEMAPHORE;
    return model.following ? 0 : descriptor_open(object, O_RDWR | (flags & ~EFD_SEMAPHORE));
}

static long read_signal(struct description *description, const struct transfer *transfer)
{
    siginfo_t info;
    if (transfer->size < sizeof(struct signalfd_siginfo))
        return -EINVAL;
    if (!signals_take(description->object->signals, &info))
        return model.following ? 0 : io_would_block(description, 0);
    struct signalfd_siginfo out = {.ssi_signo = info.si_signo,
                                   .ssi_code = info.si_code,
                                   .ssi_pid = info.si_pid,
                                   .ssi_uid = info.si_uid};
    if (info.si_signo == SIGCHLD)
        out.ssi_status = info.si_status;
    else
        out.ssi_int = info.si_int, out.ssi_ptr = (uint64_t)info.si_ptr;
    transfer_store(transfer, 0, &out, sizeof out);
    return sizeof out;
}

long event_read(struct description *description, const struct transfer *transfer)
{
    struct object *object = description->object;
    uint64_t count;
    if (object->kind == NODE_SIGNALFD)
        return read_signal(description, transfer);
    if (transfer->size < sizeof count ||
        (object->kind != NODE_EVENTFD && object->kind != NODE_TIMERFD))
        return -EINVAL;
    if (object->kind == NODE_TIMERFD) {
        count = timer_consume(&object->timer);
        wait_for_timer(object->timer.deadline);
    } else {
        count = object->event.is_semaphore ? MIN(object->event.count, 1) : object->event.count;
        object->event.count -= count;
    }
    if (!count)
        return model.following ? 0 : io_would_block(description, 0);
    transfer_store(transfer, 0, &count, sizeof count);
    return sizeof count;
}

long event_write(struct description *description, const struct transfer *transfer)
{
    struct object *object = description->object;
    uint64_t count;
    if (object->kind != NODE_EVENTFD || transfer->size < sizeof count)
        return -EINVAL;
    transfer_fetch(transfer, 0, &count, sizeof count);
    if (count >= UINT64_MAX - object->event.count)
        return count == UINT64_MAX ? -EINVAL : UNANSWERABLE;
    object->event.count += count;
    object->event.writes++;
    wait_wake_all();
    return sizeof count;
}

struct readiness event_readiness(struct object *object, bool wants_input)
{
    if (object->kind == NODE_EVENTFD)
        return (struct readiness){POLLOUT | (object->event.count ? POLLIN : 0),
                                  object->event.writes};
    if (object->kind == NODE_SIGNALFD)
        return (struct readiness){signals_pending() & object->signals ? POLLIN : 0, model.epoch};
    uint64_t deadline = object->timer.deadline;
    if (deadline > model.now && wants_input)
        wait_for_timer(deadline);
    return (struct readiness){deadline && deadline <= model.now ? POLLIN : 0, deadline};
}
