/* eventfd, signalfd, timerfd and inotify. */
#include "runtime/model/conformance/harness.h"
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

static uint64_t take_count(int fd)
{
    uint64_t count;
    CHECK(read(fd, &count, sizeof count) == sizeof count);
    return count;
}

static void arm(int fd, int flags, int64_t first, int64_t interval)
{
    CHECK(timerfd_settime(fd, flags,
                          &(struct itimerspec){timespec_of(interval), timespec_of(first)},
                          NULL) == 0);
}

static int new_watcher(const char *path, uint32_t mask)
{
    int fd = inotify_init1(IN_NONBLOCK);
    CHECK(inotify_add_watch(fd, path, mask) == 1);
    return fd;
}

/* Takes the next event and returns its cookie. A name must be shorter than 16 bytes. */
static uint32_t expect_event(int fd, uint32_t mask, const char *name)
{
    struct inotify_event event;
    char buffer[sizeof event + 16] = "";
    ssize_t size = name[0] ? sizeof buffer : sizeof event;
    CHECK(read(fd, buffer, size) == size);
    memcpy(&event, buffer, sizeof event);
    CHECK(event.wd == 1 && event.mask == mask && !strcmp(buffer + sizeof event, name));
    return event.cookie;
}

TEST(an_eventfd_adds_up_and_resets)
{
    int fd = eventfd(2, EFD_NONBLOCK);
    CHECK(eventfd_write(fd, 5) == 0 && events_now(fd, POLLIN) == POLLIN && take_count(fd) == 7);
    CHECK_FAILS(eventfd_read(fd, &(eventfd_t){0}), EAGAIN);
    CHECK(events_now(fd, POLLIN | POLLOUT) == POLLOUT);
}

TEST(a_semaphore_eventfd_counts_down)
{
    int fd = eventfd(2, EFD_SEMAPHORE);
    CHECK(take_count(fd) == 1 && take_count(fd) == 1 && !events_now(fd, POLLIN));
}

TEST(an_eventfd_does_not_overflow)
{
    int fd = eventfd(0, EFD_NONBLOCK);
    CHECK_FAILS(eventfd_write(fd, UINT64_MAX), EINVAL);
    CHECK(eventfd_write(fd, UINT64_MAX - 1) == 0 && !events_now(fd, POLLOUT));
    CHECK_FAILS(eventfd_write(fd, 1), EAGAIN);
}

TEST(event_files_refuse_short_buffers)
{
    CHECK_FAILS(read_byte(eventfd(1, 0)), EINVAL);
    CHECK_FAILS(write(eventfd(0, 0), "x", 1), EINVAL);
    CHECK_FAILS(read_byte(signalfd(-1, only(SIGUSR1), 0)), EINVAL);
    CHECK_FAILS(read_byte(timerfd_create(CLOCK_MONOTONIC, 0)), EINVAL);
}

TEST(event_files_refuse_unknown_flags)
{
    CHECK_FAILS(eventfd(0, 4), EINVAL);
    CHECK_FAILS(signalfd(-1, only(SIGUSR1), 4), EINVAL);
    CHECK_FAILS(timerfd_create(CLOCK_MONOTONIC, 4), EINVAL);
    CHECK_FAILS(inotify_init1(4), EINVAL);
}

TEST(a_signalfd_takes_a_pending_signal)
{
    struct signalfd_siginfo info;
    block(SIGUSR1);
    int fd = signalfd(-1, only(SIGUSR1), SFD_NONBLOCK);
    CHECK_FAILS(read(fd, &info, sizeof info), EAGAIN);
    CHECK(kill(getpid(), SIGUSR1) == 0 && read(fd, &info, sizeof info) == sizeof info);
    CHECK(info.ssi_signo == SIGUSR1 && info.ssi_code == SI_USER && (pid_t)info.ssi_pid == getpid());
    CHECK(!is_pending(SIGUSR1));
}

TEST(a_signalfd_gives_several_signals_at_once)
{
    struct signalfd_siginfo infos[3];
    block(SIGRTMIN);
    for (int i = 1; i <= 2; i++)
        CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
    CHECK(read(signalfd(-1, only(SIGRTMIN), 0), infos, sizeof infos) == 2 * sizeof *infos);
    CHECK(infos[0].ssi_int == 1 && infos[1].ssi_int == 2);
}

TEST(the_mask_of_a_signalfd_can_change)
{
    block(SIGUSR2);
    int fd = signalfd(-1, only(SIGUSR1), 0);
    CHECK(raise(SIGUSR2) == 0 && !events_now(fd, POLLIN));
    CHECK(signalfd(fd, only(SIGUSR2), 0) == fd && events_now(fd, POLLIN) == POLLIN);
    CHECK_FAILS(signalfd(eventfd(0, 0), only(SIGUSR2), 0), EINVAL);
}

TEST(a_timerfd_expires_once_and_not_early)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    int64_t start = now(CLOCK_MONOTONIC);
    arm(fd, 0, 3 * MILLISECOND, 0);
    CHECK(take_count(fd) == 1 && ms_since(start) >= 3 && !events_now(fd, POLLIN));
}

TEST(a_timerfd_counts_missed_periods)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    arm(fd, 0, MILLISECOND, MILLISECOND);
    sleep_ms(10);
    CHECK(take_count(fd) >= 9);
}

TEST(a_timerfd_shows_the_time_left)
{
    struct itimerspec left;
    int fd = timerfd_create(CLOCK_REALTIME, 0);
    arm(fd, TFD_TIMER_ABSTIME, now(CLOCK_REALTIME) + 1000000L * MILLISECOND, 7);
    CHECK(timerfd_gettime(fd, &left) == 0 && left.it_interval.tv_nsec == 7);
    CHECK(left.it_value.tv_sec > 0 && left.it_value.tv_sec <= 1000);
}

TEST(disarming_a_timerfd_forgets_its_expirations)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    arm(fd, TFD_TIMER_ABSTIME, 1, 0);
    await_events(fd, POLLIN);
    arm(fd, 0, 0, 0);
    CHECK_FAILS(read(fd, &(uint64_t){0}, 8), EAGAIN);
}

TEST(a_timerfd_checks_its_arguments)
{
    struct itimerspec bad = {.it_value.tv_nsec = 1000000000};
    CHECK_FAILS(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0), EINVAL);
    CHECK_FAILS(timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), 0, &bad, NULL), EINVAL);
    CHECK_FAILS(timerfd_gettime(eventfd(0, 0), &bad), EINVAL);
}

TEST(one_inode_has_one_watch)
{
    new_file("a", "");
    CHECK(link("a", "b") == 0);
    int fd = new_watcher("a", IN_MODIFY);
    CHECK(inotify_add_watch(fd, "b", IN_ATTRIB) == 1 && inotify_add_watch(fd, ".", IN_CREATE) == 2);
    CHECK_FAILS(inotify_add_watch(fd, "a", IN_OPEN | IN_MASK_CREATE), EEXIST);
}

TEST(a_watched_directory_sees_the_life_of_a_file)
{
    int fd = new_watcher(".", IN_ALL_EVENTS), file = creat("f", 0644);
    put(file, "x");
    CHECK(fchmod(file, 0600) == 0 && close(file) == 0 && unlink("f") == 0);
    static const uint32_t masks[] = {IN_CREATE, IN_OPEN,        IN_MODIFY,
                                     IN_ATTRIB, IN_CLOSE_WRITE, IN_DELETE};
    for (int i = 0; i < COUNT(masks); i++)
        expect_event(fd, masks[i], "f");
}

TEST(a_watch_marks_directories_and_does_not_descend)
{
    int fd = new_watcher(".", IN_CREATE);
    new_directory("d");
    new_file("d/f", "");
    CHECK(unread_bytes(fd) == 32);
    CHECK_FAILS(read_byte(fd), EINVAL);
    expect_event(fd, IN_CREATE | IN_ISDIR, "d");
    CHECK_FAILS(read_byte(fd), EAGAIN);
}

TEST(the_halves_of_a_rename_share_a_cookie)
{
    new_file("a", "");
    int fd = new_watcher(".", IN_MOVE);
    CHECK(rename("a", "b") == 0);
    uint32_t cookie = expect_event(fd, IN_MOVED_FROM, "a");
    CHECK(cookie && expect_event(fd, IN_MOVED_TO, "b") == cookie);
}

TEST(equal_events_in_a_row_merge)
{
    int file = new_file("f", ""), fd = new_watcher("f", IN_MODIFY);
    put(file, "a");
    put(file, "b");
    expect_event(fd, IN_MODIFY, "");
    CHECK(!events_now(fd, POLLIN));
}

TEST(deleting_a_file_ends_its_watch)
{
    close(new_file("f", ""));
    int fd = new_watcher("f", IN_DELETE_SELF);
    CHECK(unlink("f") == 0);
    expect_event(fd, IN_DELETE_SELF, "");
    expect_event(fd, IN_IGNORED, "");
}

TEST(a_removed_watch_says_so_and_falls_silent)
{
    int fd = new_watcher(".", IN_CREATE);
    CHECK(inotify_rm_watch(fd, 1) == 0);
    new_file("f", "");
    expect_event(fd, IN_IGNORED, "");
    CHECK(!events_now(fd, POLLIN));
    CHECK_FAILS(inotify_rm_watch(fd, 1), EINVAL);
}

TEST(a_watch_checks_its_arguments)
{
    int fd = inotify_init(), file = new_file("f", "");
    CHECK_FAILS(inotify_add_watch(fd, "missing", IN_OPEN), ENOENT);
    CHECK_FAILS(inotify_add_watch(fd, "f", IN_OPEN | IN_ONLYDIR), ENOTDIR);
    CHECK_FAILS(inotify_add_watch(fd, "f", 0), EINVAL);
    CHECK_FAILS(inotify_add_watch(file, "f", IN_OPEN), EINVAL);
}
