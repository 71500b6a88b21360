/* File locks of the three kinds: flock, POSIX and open file description. */
#include "runtime/model/conformance/harness.h"
#include <sys/file.h>

/* Two open file descriptions of one file. */
static int first, second;

static void open_twice(void)
{
    first = new_file("f", "0123456789");
    second = must_open("f", O_RDWR);
}

static int lock(int fd, int command, short type, off_t start, off_t length)
{
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

/* The lock that would keep `second` from writing to this byte. */
static struct flock lock_at(off_t byte)
{
    struct flock found = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    CHECK(fcntl(second, F_OFD_GETLK, &found) == 0);
    return found;
}

static void close_first_later(void)
{
    sleep_ms(5);
    CHECK(close(first) == 0);
}

TEST(an_exclusive_flock_keeps_out_others)
{
    open_twice();
    CHECK(flock(first, LOCK_EX) == 0);
    CHECK_FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);
    CHECK(flock(first, LOCK_UN) == 0 && flock(second, LOCK_EX | LOCK_NB) == 0);
}

TEST(shared_flocks_go_together)
{
    open_twice();
    CHECK(flock(first, LOCK_EX) == 0 && flock(first, LOCK_SH) == 0);
    CHECK(flock(second, LOCK_SH | LOCK_NB) == 0);
    CHECK_FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
}

TEST(a_flock_lasts_until_the_last_duplicate_closes)
{
    open_twice();
    int copy = dup(first);
    CHECK(flock(first, LOCK_EX) == 0 && flock(copy, LOCK_EX | LOCK_NB) == 0 && close(first) == 0);
    CHECK_FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
    CHECK(close(copy) == 0 && flock(second, LOCK_EX | LOCK_NB) == 0);
}

TEST(flock_waits_for_the_holder)
{
    open_twice();
    CHECK(flock(first, LOCK_EX) == 0);
    pthread_t thread = start_thread(close_first_later);
    CHECK(flock(second, LOCK_EX) == 0);
    CHECK_FAILS(fcntl(first, F_GETFD), EBADF);
    join(thread);
}

TEST(a_signal_interrupts_the_wait_for_a_lock)
{
    open_twice();
    CHECK(flock(first, LOCK_EX) == 0 && lock(first, F_OFD_SETLK, F_WRLCK, 0, 0) == 0);
    keep_interrupting(0);
    CHECK_FAILS(flock(second, LOCK_EX), EINTR);
    CHECK_FAILS(lock(second, F_OFD_SETLKW, F_WRLCK, 0, 0), EINTR);
}

TEST(flock_works_on_a_directory)
{
    CHECK(flock(must_open(".", O_RDONLY), LOCK_EX) == 0);
    CHECK_FAILS(flock(must_open(".", O_RDONLY), LOCK_EX | LOCK_NB), EWOULDBLOCK);
}

TEST(flock_and_record_locks_ignore_each_other)
{
    open_twice();
    CHECK(flock(first, LOCK_EX) == 0 && lock(second, F_OFD_SETLK, F_WRLCK, 0, 0) == 0);
    CHECK(reads(first, "0123456789"));
}

TEST(a_process_does_not_conflict_with_its_posix_locks)
{
    struct flock query = {.l_type = F_WRLCK};
    open_twice();
    CHECK(lock(first, F_SETLK, F_WRLCK, 0, 0) == 0 && lock(second, F_SETLK, F_WRLCK, 0, 0) == 0);
    CHECK(fcntl(second, F_GETLK, &query) == 0 && query.l_type == F_UNLCK);
}

TEST(a_posix_lock_conflicts_with_an_ofd_lock)
{
    open_twice();
    CHECK(lock(first, F_SETLK, F_WRLCK, 0, 0) == 0 && lock_at(0).l_pid == getpid());
    CHECK_FAILS(lock(first, F_OFD_SETLK, F_RDLCK, 0, 1), EAGAIN);
}

TEST(any_close_drops_posix_locks)
{
    open_twice();
    CHECK(lock(first, F_SETLK, F_WRLCK, 0, 0) == 0 && close(must_open("f", O_RDONLY)) == 0);
    CHECK(lock_at(0).l_type == F_UNLCK);
}

TEST(an_ofd_lock_is_reported_with_its_range)
{
    open_twice();
    CHECK(lock(first, F_OFD_SETLK, F_RDLCK, 2, 3) == 0);
    struct flock found = lock_at(4);
    CHECK(found.l_type == F_RDLCK && found.l_start == 2 && found.l_len == 3 && found.l_pid == -1);
    CHECK(lock_at(1).l_type == F_UNLCK && lock_at(5).l_type == F_UNLCK);
}

TEST(read_locks_go_together_and_keep_out_writers)
{
    open_twice();
    CHECK(lock(first, F_OFD_SETLK, F_RDLCK, 0, 5) == 0 &&
          lock(second, F_OFD_SETLK, F_RDLCK, 0, 5) == 0);
    CHECK_FAILS(lock(second, F_OFD_SETLK, F_WRLCK, 4, 2), EAGAIN);
    CHECK(lock(second, F_OFD_SETLK, F_WRLCK, 5, 2) == 0);
}

TEST(an_ofd_lock_ends_with_its_own_description)
{
    open_twice();
    CHECK(lock(first, F_OFD_SETLK, F_WRLCK, 0, 0) == 0 && close(must_open("f", O_RDONLY)) == 0);
    CHECK(lock_at(1L << 40).l_type == F_WRLCK);
    pthread_t thread = start_thread(close_first_later);
    CHECK(lock(second, F_OFD_SETLKW, F_WRLCK, 0, 0) == 0);
    join(thread);
}

TEST(unlocking_the_middle_splits_a_lock)
{
    open_twice();
    CHECK(lock(first, F_OFD_SETLK, F_WRLCK, 0, 10) == 0 &&
          lock(first, F_OFD_SETLK, F_UNLCK, 4, 2) == 0);
    CHECK(lock_at(0).l_len == 4 && lock_at(5).l_type == F_UNLCK && lock_at(9).l_start == 6);
}

TEST(adjacent_locks_merge)
{
    open_twice();
    CHECK(lock(first, F_OFD_SETLK, F_WRLCK, 0, 3) == 0 &&
          lock(first, F_OFD_SETLK, F_WRLCK, 3, 4) == 0);
    CHECK(lock_at(0).l_len == 7);
}

TEST(a_range_can_count_back_from_the_end)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_END, .l_len = -3};
    open_twice();
    CHECK(fcntl(first, F_OFD_SETLK, &range) == 0 && lock_at(8).l_start == 7 &&
          lock_at(8).l_len == 3);
}

TEST(a_record_lock_needs_the_matching_access_mode)
{
    new_file("f", "");
    CHECK_FAILS(lock(must_open("f", O_RDONLY), F_SETLK, F_WRLCK, 0, 0), EBADF);
    CHECK_FAILS(lock(must_open("f", O_WRONLY), F_SETLK, F_RDLCK, 0, 0), EBADF);
}

TEST(locks_check_their_arguments)
{
    open_twice();
    CHECK_FAILS(flock(first, LOCK_SH | LOCK_EX), EINVAL);
    CHECK_FAILS(lock(first, F_SETLK, 99, 0, 0), EINVAL);
    CHECK_FAILS(lock(first, F_SETLK, F_WRLCK, -1, 1), EINVAL);
    CHECK_FAILS(fcntl(first, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_pid = 1}), EINVAL);
}
