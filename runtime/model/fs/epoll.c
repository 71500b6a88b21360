/* The interest list of an epoll file, level- and edge-triggered. */
#include "model/fs/epoll.h"

#include "model/fs/descriptors.h"
#include "model/sched/clock.h"
#include "model/sched/wait.h"

#define NESTING_LIMIT 5
#define MODE_FLAGS (EPOLLET | EPOLLONESHOT | EPOLLWAKEUP | EPOLLEXCLUSIVE)
#define EXCLUSIVE_FLAGS (EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | (MODE_FLAGS & ~EPOLLONESHOT))

struct item {
    struct item *next;
    struct file *file;
    int fd;
    bool is_reported; /* an edge-triggered one, at the stamp below */
    bool is_left_out; /* of the recorded call at hand */
    uint64_t stamp;
    struct epoll_event event;
};

struct epoll {
    struct item *items;
    struct item *latest; /* one from which the end of the list is usually near, or NULL */
    uint32_t changes;
};

static const struct file_operations operations;

static struct readiness check(const struct item *item)
{
    uint32_t wanted = item->event.events;
    if (!(wanted & ~MODE_FLAGS) || !item->file->references)
        return (struct readiness){0};
    struct readiness ready = file_poll(item->file, wanted);
    ready.events &= wanted;
    if ((wanted & EPOLLET && item->is_reported && item->stamp == ready.stamp) ||
        (item->is_left_out && kernel.outside.reports_readiness && file_is_raced(item->file)))
        ready.events = 0;
    return ready;
}

static struct readiness poll_epoll(struct file *file, uint32_t wanted)
{
    const struct epoll *epoll = file->data;
    struct readiness all = {0, epoll->changes};
    (void)wanted;
    for (const struct item *item = epoll->items; item; item = item->next) {
        struct readiness one = check(item);
        all.events |= one.events ? READABLE : 0;
        all.stamp += one.stamp;
    }
    return all;
}

static const struct file_operations operations = {.name = "[eventpoll]",
                                                  .poll = poll_epoll,
                                                  .seek = file_seek_nowhere,
                                                  .depends_on_outside = true};

SYSCALL(epoll_create1, int flags)
{
    if (flags & ~EPOLL_CLOEXEC)
        return -EINVAL;
    return descriptor_add_anonymous(&operations, O_RDWR | flags,
                                    kernel_allocate(sizeof(struct epoll)));
}

SYSCALL(epoll_create, int size)
{
    return size > 0 ? answer_epoll_create1(0) : -EINVAL;
}

/* Whether the one leads to the other, or is nested too deeply. */
static bool leads_to(const struct file *from, const struct file *to, int depth)
{
    if (from->operations != &operations || !from->references)
        return false;
    if (from == to || depth == NESTING_LIMIT - 1)
        return true;
    for (const struct item *item = ((struct epoll *)from->data)->items; item; item = item->next)
        if (leads_to(item->file, to, depth + 1))
            return true;
    return false;
}

/* Also drops the items of files that have been closed. */
static struct item **find(struct epoll *epoll, const struct file *file, int fd)
{
    struct item **link = !file->was_watched && epoll->latest ? &epoll->latest->next : &epoll->items;
    epoll->latest = NULL;
    while (*link && ((*link)->fd != fd || (*link)->file != file))
        if ((*link)->file->references)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    return link;
}

SYSCALL(epoll_ctl, int epoll_fd, int operation, int fd, const struct epoll_event *given)
{
    struct epoll_event event = operation == EPOLL_CTL_DEL ? (struct epoll_event){0} : FETCH(given);
    struct file *file = descriptor(epoll_fd), *target = descriptor(fd);
    if (!target->operations->poll)
        return -EPERM;
    if (file == target || file->operations != &operations)
        return -EINVAL;
    if (event.events & EPOLLEXCLUSIVE &&
        (operation == EPOLL_CTL_MOD || target->operations == &operations ||
         event.events & ~EXCLUSIVE_FLAGS))
        return -EINVAL;
    if (operation == EPOLL_CTL_ADD && leads_to(target, file, 0))
        return -ELOOP;
    if (operation < EPOLL_CTL_ADD || operation > EPOLL_CTL_MOD)
        return -EINVAL;
    struct epoll *epoll = file->data;
    struct item **link = find(epoll, target, fd), *item = *link;
    if (!item != (operation == EPOLL_CTL_ADD))
        return item ? -EEXIST : -ENOENT;
    if (operation == EPOLL_CTL_DEL) {
        *link = item->next;
        kernel_free_block(item, sizeof *item);
        return 0;
    }
    if (item && item->event.events & EPOLLEXCLUSIVE)
        return -EINVAL;
    event.events |= EPOLLERR | EPOLLHUP;
    *link = item ?: kernel_allocate_block(sizeof *item);
    **link =
        (struct item){.next = item ? item->next : NULL, .file = target, .fd = fd, .event = event};
    epoll->latest = *link;
    target->was_watched = true;
    epoll->changes += check(*link).events != 0;
    wait_wake_all();
    return 0;
}

bool epoll_expect(struct file *file, const struct epoll_event *events, size_t count)
{
    struct epoll *epoll = file->operations == &operations ? file->data : NULL;
    for (struct item *item = epoll ? epoll->items : NULL; item; item = item->next)
        item->file->reported_events = 0, item->is_left_out = true;
    bool are_watched = true;
    /* Those that were reported move to the front, in their order. */
    for (struct item **front = epoll ? &epoll->items : NULL; epoll && count--; events++) {
        struct item **link = front, *item;
        while (*link && ((*link)->event.data.u64 != events->data.u64 ||
                         !(*link)->file->references || events->events & ~(*link)->event.events))
            link = &(*link)->next;
        if (!(item = *link)) {
            are_watched = false;
            continue;
        }
        *link = item->next;
        item->next = *front;
        *front = item;
        front = &item->next;
        item->file->reported_events |= events->events;
        item->is_left_out = false;
        item->is_reported &= !file_is_raced(item->file);
    }
    return are_watched;
}

/* So that successive calls go round all ready files, those passed over move to the back. */
static void rotate(struct epoll *epoll, struct item *last_reported)
{
    struct item *tail = last_reported;
    while (tail->next)
        tail = tail->next;
    tail->next = epoll->items;
    epoll->items = last_reported->next;
    last_reported->next = NULL;
}

static long wait_for_events(int fd, struct epoll_event *out, int room, uint64_t timeout)
{
    if (room <= 0)
        return -EINVAL;
    if (descriptor(fd)->operations != &operations)
        return -EINVAL;
    struct epoll *epoll = descriptor(fd)->data;
    uint32_t seen = 0;
    int count = 0;
    for (struct item *item = epoll->items; item; item = item->next) {
        struct readiness ready = check(item);
        if (!ready.events)
            continue;
        STORE(&out[count], (struct epoll_event){ready.events, item->event.data});
        item->event.events &= item->event.events & EPOLLONESHOT ? MODE_FLAGS : ~0U;
        item->is_reported = true;
        item->stamp = ready.stamp;
        seen |= ready.events;
        if (++count == room) {
            rotate(epoll, item);
            break;
        }
    }
    if (count && !(seen & ~WRITABLE) && current_task->wait.message)
        wait_not();
    return count ?: wait_at_most(timeout);
}

SYSCALL(epoll_wait, int fd, struct epoll_event *out, int room, int milliseconds)
{
    return wait_for_events(fd, out, room, milliseconds < 0 ? FOREVER : milliseconds * MILLISECOND);
}

SYSCALL(epoll_pwait, int fd, struct epoll_event *out, int room, int milliseconds,
        const uint64_t *mask, size_t size)
{
    current_task->wait.signals = mask ? ~FETCH(mask) : 0;
    return mask && size != sizeof *mask ? -EINVAL : answer_epoll_wait(fd, out, room, milliseconds);
}

SYSCALL(epoll_pwait2, int fd, struct epoll_event *out, int room, const struct timespec *timeout)
{
    return wait_for_events(fd, out, room, clock_fetch_timespec(timeout));
}
