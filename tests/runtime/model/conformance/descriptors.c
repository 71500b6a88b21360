/* The descriptor table: duplicates, flags, O_PATH and the limit. */
#include "runtime/model/conformance/harness.h"

TEST(the_lowest_free_number_is_used)
{
    int a = new_file("f", ""), b = dup(a), c = dup(a);
    CHECK(b == a + 1 && c == a + 2 && close(b) == 0 && must_open("f", O_RDONLY) == b);
}

TEST(a_closed_descriptor_is_refused)
{
    struct stat status;
    int fd = new_file("f", "");
    CHECK(close(fd) == 0);
    CHECK_FAILS(close(fd), EBADF);
    CHECK_FAILS(read_byte(fd), EBADF);
    CHECK_FAILS(fstat(fd, &status), EBADF);
    CHECK_FAILS(dup(fd), EBADF);
    CHECK_FAILS(fsync(fd), EBADF);
    CHECK_FAILS(close(-1), EBADF);
}

TEST(duplicates_share_the_offset_and_status_flags)
{
    int fd = new_file("f", "ab"), copy = dup(fd);
    CHECK(read_byte(fd) == 1 && fcntl(fd, F_SETFL, O_APPEND) == 0 && close(fd) == 0);
    CHECK(reads(copy, "b") && fcntl(copy, F_GETFL) & O_APPEND);
}

TEST(cloexec_belongs_to_one_descriptor)
{
    int fd = must_open(".", O_RDONLY | O_CLOEXEC), copy = dup(fd);
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(copy, F_GETFD) == 0);
    CHECK(fcntl(fd, F_SETFD, 0) == 0 && fcntl(copy, F_SETFD, FD_CLOEXEC) == 0);
    CHECK(fcntl(fd, F_GETFD) == 0 && fcntl(copy, F_GETFD) == FD_CLOEXEC);
}

TEST(dup2_closes_its_target)
{
    struct pipe_ends ends = new_pipe(O_NONBLOCK | O_CLOEXEC);
    CHECK(dup2(new_file("f", "x"), ends.writer) == ends.writer);
    CHECK(reads(ends.reader, "") && reads(ends.writer, "x") && fcntl(ends.writer, F_GETFD) == 0);
}

TEST(dup2_onto_itself_changes_nothing)
{
    int fd = must_open(".", O_RDONLY | O_CLOEXEC);
    CHECK(dup2(fd, fd) == fd && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(dup2(CLOSED_FD, CLOSED_FD), EBADF);
}

TEST(a_failed_dup2_leaves_its_target_open)
{
    int fd = new_file("f", "x");
    CHECK_FAILS(dup2(CLOSED_FD, fd), EBADF);
    CHECK(reads(fd, "x"));
}

TEST(dup3_takes_only_cloexec)
{
    int fd = new_file("f", "");
    CHECK(dup3(fd, 50, O_CLOEXEC) == 50 && fcntl(50, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(dup3(fd, fd, 0), EINVAL);
    CHECK_FAILS(dup3(fd, 51, O_NONBLOCK), EINVAL);
}

TEST(dupfd_starts_at_a_given_number)
{
    int fd = new_file("f", "");
    CHECK(fcntl(fd, F_DUPFD, 500) == 500 && fcntl(fd, F_DUPFD_CLOEXEC, 500) == 501);
    CHECK(fcntl(500, F_GETFD) == 0 && fcntl(501, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(fcntl(fd, F_DUPFD, -1), EINVAL);
}

TEST(getfl_shows_status_flags_and_not_creation_flags)
{
    int kept = O_WRONLY | O_APPEND | O_NONBLOCK | O_SYNC,
        dropped = O_CREAT | O_EXCL | O_TRUNC | O_CLOEXEC;
    CHECK((fcntl(must_open("f", kept | dropped), F_GETFL) & (O_ACCMODE | kept | dropped)) == kept);
}

TEST(setfl_ignores_the_access_mode)
{
    int fd = must_open("f", O_RDONLY | O_CREAT);
    CHECK(fcntl(fd, F_SETFL, O_RDWR | O_NONBLOCK | O_SYNC) == 0);
    CHECK((fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK | O_SYNC)) == O_NONBLOCK);
}

TEST(ioctls_set_the_same_flags_as_fcntl)
{
    int fd = new_pipe(0).reader;
    CHECK(ioctl(fd, FIONBIO, &(int){1}) == 0 && fcntl(fd, F_GETFL) & O_NONBLOCK);
    CHECK(ioctl(fd, FIOCLEX) == 0 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    CHECK(ioctl(fd, FIONCLEX) == 0 && fcntl(fd, F_GETFD) == 0);
}

TEST(the_owner_and_its_signal_are_read_back)
{
    struct f_owner_ex owner;
    int fd = new_pipe(0).reader;
    CHECK(fcntl(fd, F_GETOWN) == 0 && fcntl(fd, F_GETSIG) == 0);
    CHECK(fcntl(fd, F_SETOWN, getpid()) == 0 && fcntl(fd, F_SETSIG, SIGUSR1) == 0);
    CHECK(fcntl(fd, F_GETOWN_EX, &owner) == 0 && owner.type == F_OWNER_PID &&
          owner.pid == getpid());
    CHECK(fcntl(fd, F_GETSIG) == SIGUSR1);
}

TEST(an_unknown_fcntl_is_refused)
{
    CHECK_FAILS(fcntl(new_file("f", ""), 9999), EINVAL);
}

TEST(close_range_closes_just_its_range)
{
    int fd = new_file("f", "");
    for (int i = 20; i < 24; i++)
        CHECK(dup2(fd, i) == i);
    CHECK(close_range(21, 22, 0) == 0 && fcntl(20, F_GETFD) == 0 && fcntl(23, F_GETFD) == 0);
    CHECK_FAILS(close(21), EBADF);
    CHECK_FAILS(close(22), EBADF);
    CHECK_FAILS(close_range(23, 20, 0), EINVAL);
}

TEST(close_range_can_set_cloexec_instead)
{
    int fd = new_file("f", "");
    CHECK(close_range(fd, ~0U, CLOSE_RANGE_CLOEXEC) == 0 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
}

TEST(a_path_descriptor_refuses_io)
{
    new_file("f", "x");
    int fd = must_open("f", O_PATH | O_RDWR);
    CHECK_FAILS(read_byte(fd), EBADF);
    CHECK_FAILS(write(fd, "y", 1), EBADF);
    CHECK_FAILS(offset_of(fd), EBADF);
    CHECK_FAILS(fchmod(fd, 0600), EBADF);
    CHECK_FAILS(fsync(fd), EBADF);
    CHECK_FAILS(ioctl(fd, FIONREAD, &(int){0}), EBADF);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0), EBADF);
    CHECK(events_now(fd, POLLIN) == POLLNVAL);
}

TEST(a_path_descriptor_can_be_inspected)
{
    new_file("f", "x");
    int fd = dup(must_open("f", O_PATH | O_TRUNC));
    CHECK(fstat_of(fd).st_size == 1 && fcntl(fd, F_GETFL) & O_PATH);
}

TEST(a_path_descriptor_can_hold_a_symlink)
{
    char target[16];
    new_symlink("missing", "l");
    int fd = must_open("l", O_PATH | O_NOFOLLOW);
    CHECK(S_ISLNK(fstat_of(fd).st_mode) && readlinkat(fd, "", target, sizeof target) == 7);
}

TEST(the_limit_stops_every_new_descriptor)
{
    int fd = new_file("f", "");
    set_soft_limit(RLIMIT_NOFILE, fd + 1);
    CHECK_FAILS(dup(fd), EMFILE);
    CHECK_FAILS(creat("g", 0644), EMFILE);
    CHECK_FAILS(access("g", F_OK), ENOENT);
    CHECK_FAILS(socket(AF_UNIX, SOCK_STREAM, 0), EMFILE);
    CHECK_FAILS(dup2(fd, fd + 1), EBADF);
    CHECK_FAILS(fcntl(fd, F_DUPFD, fd + 1), EINVAL);
}

TEST(a_pipe_needs_room_for_both_ends)
{
    int ends[2], fd = new_file("f", "");
    set_soft_limit(RLIMIT_NOFILE, fd + 2);
    CHECK_FAILS(pipe(ends), EMFILE);
    CHECK(dup(fd) == fd + 1);
}

TEST(a_descriptor_above_a_lowered_limit_still_works)
{
    CHECK(dup2(new_file("f", "x"), 100) == 100);
    set_soft_limit(RLIMIT_NOFILE, 10);
    CHECK(reads(100, "x"));
}
