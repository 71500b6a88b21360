/* The interest list of an epoll object, level- and edge-triggered. */
#include "model/fs/epoll.h"

#include <sys/epoll.h>

#include "model/sched/clock.h"
#include "model/sched/wait.h"

#define NESTING_LIMIT 5

struct watch {
    struct watch *next;
    struct description *description;
    int fd;
    bool is_spent;     /* an EPOLLONESHOT entry that has fired */
    bool was_reported; /* at the stamp below */
    uint64_t stamp;
    struct epoll_event event;
};

static struct readiness check(struct watch *watch)
{
    uint32_t wanted = watch->event.events;
    if (watch->is_spent || !watch->description->references)
        return (struct readiness){0};
    struct readiness ready = any_readiness(watch->description, wanted & (EPOLLIN | EPOLLRDHUP));
    ready.events &= wanted | EPOLLERR | EPOLLHUP;
    if (wanted & EPOLLET && watch->was_reported && watch->stamp == ready.stamp)
        ready.events = 0;
    return ready;
}

struct readiness any_readiness(struct description *description, bool wants_input)
{
    static int depth;
    struct object *object = description->object;
    if (object->kind != NODE_EPOLL)
        return io_readiness(description, wants_input);
    struct readiness all = {0};
    for (struct watch *watch = object->watches; watch && depth < NESTING_LIMIT;
         watch = watch->next) {
        depth++;
        struct readiness one = check(watch);
        depth--;
        all.events |= one.events ? POLLIN : 0;
        all.stamp += one.stamp;
    }
    return all;
}

static struct object *epoll_object(int fd)
{
    struct object *object = descriptor(fd)->object;
    if (object->kind != NODE_EPOLL)
        model_fail(-EINVAL);
    return object;
}

static long answer_create(const struct call *call)
{
    int flags = call->number == SYS_epoll_create1 ? call->args[0] & O_CLOEXEC : 0;
    return descriptor_open(object_new(NODE_EPOLL, 0600), O_RDWR | flags);
}

static bool leads_to(const struct object *from, const struct object *to, int depth)
{
    if (from == to || from->kind != NODE_EPOLL || depth == NESTING_LIMIT)
        return from == to;
    for (struct watch *watch = from->watches; watch; watch = watch->next)
        if (watch->description->references && leads_to(watch->description->object, to, depth + 1))
            return true;
    return false;
}

static long answer_control(const struct call *call)
{
    int operation = call->args[1], fd = call->args[2];
    descriptor(call->args[0]);
    struct description *target = descriptor(fd);
    enum node_kind kind = target->object->kind;
    if (!model.following && (kind <= NODE_LINK || kind == NODE_NULL || kind == NODE_ZERO))
        return -EPERM;
    struct object *epoll = epoll_object(call->args[0]);
    if (!model.following && operation == EPOLL_CTL_ADD && target->object != epoll &&
        leads_to(target->object, epoll, 0))
        return -ELOOP;
    if (target->object == epoll || operation < EPOLL_CTL_ADD || operation > EPOLL_CTL_MOD)
        return -EINVAL;
    struct watch **link = &epoll->watches;
    while (*link && ((*link)->fd != fd || (*link)->description != target))
        if ((*link)->description->references)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    if (!*link != (operation == EPOLL_CTL_ADD))
        return *link ? -EEXIST : -ENOENT;
    if (operation == EPOLL_CTL_DEL) {
        *link = (*link)->next;
        return 0;
    }
    struct epoll_event event;
    FETCH(event, call->args[3]);
    *link = *link ?: model_allocate(sizeof **link);
    **link = (struct watch){.next = (*link)->next, .description = target, .fd = fd, .event = event};
    wait_wake_all();
    return 0;
}

static void mark_reported(struct watch *watch, uint64_t stamp)
{
    watch->is_spent = watch->event.events & EPOLLONESHOT;
    watch->was_reported = true;
    watch->stamp = stamp;
}

static long answer_wait(const struct call *call)
{
    struct object *epoll = epoll_object(call->args[0]);
    struct epoll_event *out = (void *)call->args[1];
    int room = call->args[2], milliseconds = call->args[3], count = 0;
    uint32_t seen = 0;
    if (room <= 0)
        return -EINVAL;
    for (struct watch *watch = epoll->watches; watch && count < room; watch = watch->next) {
        struct readiness ready = check(watch);
        if (!ready.events)
            continue;
        struct epoll_event event = {ready.events, watch->event.data};
        STORE(&out[count++], event);
        mark_reported(watch, ready.stamp);
        seen |= ready.events;
    }
    if (seen == EPOLLOUT && current_task->wait.message)
        wait_not();
    if (count)
        return count;
    if (call->number == SYS_epoll_pwait2)
        return wait_at_most(clock_fetch_timespec(call->args[3]));
    return wait_at_most(milliseconds < 0 ? FOREVER : milliseconds * MILLISECOND);
}

static long follow_wait(const struct call *call)
{
    struct bytes given = event_part(model.following, 1);
    const struct epoll_event *events = (const void *)given.data;
    for (struct watch *watch = epoll_object(call->args[0])->watches; watch; watch = watch->next)
        for (size_t i = 0; i < given.size / sizeof *events; i++)
            if (events[i].data.u64 == watch->event.data.u64 && watch->description->references)
                mark_reported(watch, any_readiness(watch->description, false).stamp);
    return 0;
}

const struct answerer epoll_calls[] = {
    {SYS_epoll_create, answer_create, NULL},
    {SYS_epoll_create1, answer_create, NULL},
    {SYS_epoll_ctl, answer_control, answer_control},
    {SYS_epoll_wait, answer_wait, follow_wait},
    {SYS_epoll_pwait, answer_wait, follow_wait},
    {SYS_epoll_pwait2, answer_wait, follow_wait},
    {0},
};
