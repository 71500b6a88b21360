/* eventfd, and the calls that ask what is ready. None of them waits. */
#include "interpreter.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

/* Kernels differ on how the depth of longer chains is counted. */
#define EPOLL_LIMIT 3
#define EVENT_LIMIT 256
#define WATCHED 3
#define POLLABLE (PIPE | SOCKETS | ANONYMOUS)

static void do_eventfd(void)
{
    int count = below(3);
    struct named flags = NAMED(EFD_NONBLOCK);
    MAYBE(flags, 3, EFD_SEMAPHORE);
    opened(CALL(eventfd(count, flags.value), "eventfd(%d, %s)", count, flags.text),
           EVENTFD | READABLE | WRITABLE);
}

static void do_eventfd_write(void)
{
    int fd = pick_fd(EVENTFD, EVENTFD);
    uint64_t value = PICK(uint64_t, 0, 1, 1, 1, 2, 5, UINT64_MAX - 1, UINT64_MAX);
    if (is(fd, EVENTFD))
        CALL(write(fd, &value, sizeof value), "write(%d, [%lu], 8)", fd, value);
}

static void do_epoll_create1(void)
{
    struct named flags = ONE_OF(NO_FLAGS, NAMED(EPOLL_CLOEXEC));
    if (count_open(EPOLL) < EPOLL_LIMIT)
        opened(CALL(epoll_create1(flags.value), "epoll_create1(%s)", flags.text), EPOLL);
}

static void do_epoll_ctl(void)
{
    int epoll = pick_fd(EPOLL, ANY), fd = pick_fd(POLLABLE, ANY), tag = below(100);
    struct named operation =
        ONE_OF(NAMED(EPOLL_CTL_ADD), NAMED(EPOLL_CTL_ADD), NAMED(EPOLL_CTL_ADD),
               NAMED(EPOLL_CTL_MOD), NAMED(EPOLL_CTL_MOD), NAMED(EPOLL_CTL_DEL));
    struct named events = NO_FLAGS;
    if (!one_in(5))
        ADD(events, EPOLLIN);
    MAYBE(events, 3, EPOLLRDHUP);
    MAYBE(events, 5, EPOLLONESHOT);
    /* Kernels differ on which writes to a pipe are an edge. An edge for writing depends on when
     * the kernel frees its buffers. */
    bool is_edge = one_in(2) && is(fd, SOCKETS | EVENTFD);
    if (is_edge)
        ADD(events, EPOLLET);
    if (one_in(3) && !(is_edge && is(fd, SOCKETS)))
        ADD(events, EPOLLOUT);
    struct epoll_event event = {events.value, {.u64 = tag}};
    CALL(epoll_ctl(epoll, operation.value, fd, &event), "epoll_ctl(%d, %s, %d, {%s, %d})", epoll,
         operation.text, fd, events.text, tag);
}

static int compare_events(const void *left, const void *right)
{
    const struct epoll_event *first = left, *second = right;
    return first->data.u64 != second->data.u64 ? (int)(first->data.u64 - second->data.u64)
                                               : (int)(first->events - second->events);
}

/* It takes all events and sorts them, since their order is the kernel's choice. */
static void do_epoll_wait(void)
{
    struct epoll_event events[EVENT_LIMIT];
    int fd = pick_fd(EPOLL, ANY);
    int count = CALL(epoll_wait(fd, events, EVENT_LIMIT, 0), "epoll_wait(%d)", fd);
    if (count > 0)
        qsort(events, count, sizeof *events, compare_events);
    for (int i = 0; i < count; i++)
        printf(" {%#x, %lu}", events[i].events, events[i].data.u64);
}

static void do_poll(void)
{
    struct pollfd fds[WATCHED];
    int count = 1 + below(WATCHED);
    printf("poll(");
    for (int i = 0; i < count; i++) {
        struct named events = ONE_OF(NO_FLAGS, NAMED(POLLIN), NAMED(POLLOUT),
                                     NAMED(POLLIN | POLLOUT | POLLPRI | POLLRDHUP),
                                     NAMED(POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM));
        fds[i] = (struct pollfd){pick_fd(i ? ANY : POLLABLE, ANY), events.value, 0};
        printf("%s{%d, %s}", i ? ", " : "", fds[i].fd, events.text);
    }
    if (CALL(poll(fds, count, 0), ")") >= 0)
        for (int i = 0; i < count; i++)
            printf(" %#x", fds[i].revents);
}

/* Kernels differ on what select says of a descriptor that was opened with O_PATH. */
static void do_select(void)
{
    fd_set sets[3] = {0};
    int fds[COUNT(sets)];
    for (size_t i = 0; i < COUNT(sets); i++) {
        fds[i] = pick_fd(POLLABLE, ANY & ~PATH_ONLY);
        FD_SET(fds[i], &sets[i]);
    }
    if (CALL(select(END_FD, &sets[0], &sets[1], &sets[2], &(struct timeval){0}),
             "select([%d], [%d], [%d])", fds[0], fds[1], fds[2]) >= 0)
        for (size_t i = 0; i < COUNT(sets); i++)
            printf(FD_ISSET(fds[i], &sets[i]) ? " [%d]" : " []", fds[i]);
}

const struct call event_calls[] = {
    ROW(eventfd, 3),     ROW(eventfd_write, 4), ROW(epoll_create1, 4), ROW(epoll_ctl, 20),
    ROW(epoll_wait, 16), ROW(poll, 10),         ROW(select, 4),        {0}};
