/* poll, select and epoll. */
#include "runtime/model/conformance/harness.h"
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

static int control(int epoll, int operation, int fd, uint32_t events)
{
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static int new_epoll(int fd, uint32_t events)
{
    int epoll = epoll_create1(0);
    CHECK(control(epoll, EPOLL_CTL_ADD, fd, events) == 0);
    return epoll;
}

/* The events of the next ready descriptor, or 0. */
static uint32_t next_events(int epoll)
{
    struct epoll_event event = {0};
    CHECK(epoll_wait(epoll, &event, 1, 0) >= 0);
    return event.events;
}

static struct pipe_ends readable_pipe(void)
{
    struct pipe_ends ends = new_pipe(0);
    put(ends.writer, "x");
    return ends;
}

static fd_set set_of(int fd)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    return set;
}

TEST(poll_counts_the_entries_with_events)
{
    struct pipe_ends ends = readable_pipe();
    struct pollfd entries[] = {{ends.reader, POLLIN | POLLOUT, 0},
                               {ends.writer, POLLIN, -1},
                               {-1, POLLIN, -1},
                               {CLOSED_FD, 0, 0}};
    CHECK(poll(entries, 4, 0) == 2 && entries[0].revents == POLLIN &&
          entries[3].revents == POLLNVAL);
    CHECK(entries[1].revents == 0 && entries[2].revents == 0);
}

TEST(a_regular_file_is_always_ready)
{
    CHECK(events_now(new_file("f", ""), POLLIN | POLLOUT | POLLPRI) == (POLLIN | POLLOUT));
}

TEST(poll_waits_out_its_timeout)
{
    int64_t start = now(CLOCK_MONOTONIC);
    CHECK(poll(&(struct pollfd){new_pipe(0).reader, POLLIN, 0}, 1, 5) == 0 && ms_since(start) >= 5);
}

TEST(poll_wakes_for_input)
{
    struct pipe_ends ends = new_pipe(0);
    pthread_t thread = write_later(ends.writer);
    CHECK(poll(&(struct pollfd){ends.reader, POLLIN, 0}, 1, -1) == 1);
    join(thread);
}

TEST(poll_takes_no_more_entries_than_the_descriptor_limit)
{
    struct pollfd entries[11] = {0};
    set_soft_limit(RLIMIT_NOFILE, 10);
    CHECK_FAILS(poll(entries, 11, 0), EINVAL);
}

TEST(waits_are_never_restarted)
{
    struct epoll_event event;
    int epoll = epoll_create1(0);
    keep_interrupting(SA_RESTART);
    CHECK_FAILS(poll(NULL, 0, -1), EINTR);
    CHECK_FAILS(select(0, NULL, NULL, NULL, NULL), EINTR);
    CHECK_FAILS(epoll_wait(epoll, &event, 1, -1), EINTR);
}

TEST(a_wait_can_unblock_a_signal_for_its_duration)
{
    struct epoll_event event;
    catch_signal(SIGUSR1, 0);
    block(SIGUSR1);
    raise(SIGUSR1);
    CHECK_FAILS(ppoll(NULL, 0, NULL, only(0)), EINTR);
    raise(SIGUSR1);
    CHECK_FAILS(pselect(0, NULL, NULL, NULL, NULL, only(0)), EINTR);
    raise(SIGUSR1);
    CHECK_FAILS(epoll_pwait(epoll_create1(0), &event, 1, -1, only(0)), EINTR);
    CHECK(caught(SIGUSR1) == 3 && is_blocked(SIGUSR1));
}

TEST(select_counts_bits_and_clears_the_rest)
{
    int file = new_file("f", ""), idle = new_pipe(0).reader;
    fd_set in = set_of(file), out = set_of(file), urgent = set_of(file);
    FD_SET(idle, &in);
    CHECK(select(idle + 1, &in, &out, &urgent, NULL) == 2);
    CHECK(FD_ISSET(file, &in) && FD_ISSET(file, &out) && !FD_ISSET(idle, &in) &&
          !FD_ISSET(file, &urgent));
}

TEST(select_uses_up_its_timeout)
{
    int fd = new_pipe(0).reader;
    fd_set in = set_of(fd);
    struct timeval timeout = {0, 3000};
    CHECK(select(fd + 1, &in, NULL, NULL, &timeout) == 0 && !FD_ISSET(fd, &in) &&
          !timerisset(&timeout));
}

TEST(select_ignores_descriptors_beyond_its_count)
{
    int fd = readable_pipe().reader;
    fd_set in = set_of(fd);
    CHECK(select(fd, &in, NULL, NULL, &(struct timeval){0}) == 0);
}

TEST(select_sees_end_of_file_as_readable)
{
    struct pipe_ends ends = new_pipe(0);
    fd_set in = set_of(ends.reader);
    close(ends.writer);
    CHECK(select(ends.reader + 1, &in, NULL, NULL, NULL) == 1);
}

TEST(select_checks_its_arguments)
{
    fd_set in = set_of(20);
    CHECK_FAILS(select(21, &in, NULL, NULL, NULL), EBADF);
    CHECK_FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
    CHECK_FAILS(ppoll(NULL, 0, &(struct timespec){0, -1}, NULL), EINVAL);
}

TEST(level_triggered_events_last_while_there_is_data)
{
    int fd = readable_pipe().reader, epoll = new_epoll(fd, EPOLLIN);
    CHECK(next_events(epoll) == EPOLLIN && next_events(epoll) == EPOLLIN);
    CHECK(reads(fd, "x") && !next_events(epoll));
}

TEST(edge_triggered_events_come_once_for_each_change)
{
    struct pipe_ends ends = readable_pipe();
    int epoll = new_epoll(ends.reader, EPOLLIN | EPOLLET);
    CHECK(next_events(epoll) == EPOLLIN && !next_events(epoll) && reads(ends.reader, "x"));
    put(ends.writer, "y");
    CHECK(next_events(epoll) == EPOLLIN);
}

TEST(unrelated_calls_make_no_edge_on_a_signalfd)
{
    block(SIGUSR2);
    int epoll = new_epoll(signalfd(-1, only(SIGUSR2), 0), EPOLLIN | EPOLLET);
    CHECK(raise(SIGUSR2) == 0 && next_events(epoll) == EPOLLIN);
    close(readable_pipe().writer);
    CHECK(!next_events(epoll));
}

TEST(oneshot_is_silent_until_rearmed)
{
    struct pipe_ends ends = readable_pipe();
    int epoll = new_epoll(ends.reader, EPOLLIN | EPOLLONESHOT);
    CHECK(next_events(epoll) == EPOLLIN);
    put(ends.writer, "y");
    CHECK(!next_events(epoll) && control(epoll, EPOLL_CTL_MOD, ends.reader, EPOLLIN) == 0);
    CHECK(next_events(epoll) == EPOLLIN);
}

TEST(the_norm_events_are_reported)
{
    struct pipe_ends ends = readable_pipe();
    CHECK(next_events(new_epoll(ends.reader, EPOLLRDNORM)) == EPOLLRDNORM);
    CHECK(next_events(new_epoll(ends.writer, EPOLLWRNORM)) == EPOLLWRNORM);
    CHECK(events_now(ends.reader, POLLRDNORM) == POLLRDNORM);
}

TEST(a_hangup_is_reported_unasked)
{
    struct pipe_ends ends = new_pipe(0);
    int epoll = new_epoll(ends.reader, 0);
    close(ends.writer);
    CHECK(next_events(epoll) == EPOLLHUP);
}

TEST(epoll_returns_the_latest_user_data)
{
    struct epoll_event event = {EPOLLIN, {.u64 = 0x1122334455667788}}, found;
    int fd = readable_pipe().reader, epoll = new_epoll(fd, 0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_MOD, fd, &event) == 0);
    CHECK(epoll_wait(epoll, &found, 1, 0) == 1 && found.data.u64 == event.data.u64);
}

TEST(ready_descriptors_take_turns)
{
    struct epoll_event event;
    uint64_t seen = 0;
    int epoll = epoll_create1(0);
    for (int i = 0; i < 3; i++)
        CHECK(control(epoll, EPOLL_CTL_ADD, readable_pipe().reader, EPOLLIN) == 0);
    for (int i = 0; i < 3; i++) {
        CHECK(epoll_wait(epoll, &event, 1, 0) == 1);
        seen |= 1UL << event.data.fd;
    }
    CHECK(__builtin_popcountl(seen) == 3);
}

TEST(a_watch_lasts_as_long_as_the_open_file)
{
    int fd = readable_pipe().reader, copy = dup(fd), epoll = new_epoll(fd, EPOLLIN);
    CHECK(close(fd) == 0 && next_events(epoll) == EPOLLIN);
    CHECK(close(copy) == 0 && !next_events(epoll));
}

TEST(a_descriptor_is_added_and_deleted_once)
{
    int fd = readable_pipe().reader, epoll = new_epoll(fd, EPOLLIN);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN), EEXIST);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL) == 0 && !next_events(epoll));
    CHECK_FAILS(control(epoll, EPOLL_CTL_DEL, fd, 0), ENOENT);
    CHECK_FAILS(control(epoll, EPOLL_CTL_MOD, fd, 0), ENOENT);
}

TEST(epoll_checks_its_arguments)
{
    struct epoll_event event;
    int epoll = epoll_create1(0), file = new_file("f", "");
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, file, EPOLLIN), EPERM);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN), EINVAL);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, CLOSED_FD, EPOLLIN), EBADF);
    CHECK_FAILS(epoll_wait(file, &event, 1, 0), EINVAL);
    CHECK_FAILS(syscall(SYS_epoll_wait, epoll, &event, 0, 0), EINVAL);
    CHECK_FAILS(epoll_create(0), EINVAL);
    CHECK_FAILS(epoll_create1(1), EINVAL);
}

TEST(epolls_nest_but_do_not_loop)
{
    struct pipe_ends ends = new_pipe(0);
    int inner = new_epoll(ends.reader, EPOLLIN), outer = new_epoll(inner, EPOLLIN);
    CHECK(!next_events(outer));
    put(ends.writer, "x");
    CHECK(next_events(outer) == EPOLLIN && events_now(outer, POLLIN) == POLLIN);
    CHECK_FAILS(control(inner, EPOLL_CTL_ADD, outer, EPOLLIN), ELOOP);
}

TEST(epoll_waits_for_its_timeout_or_for_input)
{
    struct epoll_event event;
    struct pipe_ends ends = new_pipe(0);
    int epoll = new_epoll(ends.reader, EPOLLIN);
    int64_t start = now(CLOCK_MONOTONIC);
    CHECK(epoll_pwait2(epoll, &event, 1, &(struct timespec){0, 3 * MILLISECOND}, NULL) == 0);
    CHECK(ms_since(start) >= 3);
    pthread_t thread = write_later(ends.writer);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
    join(thread);
}
