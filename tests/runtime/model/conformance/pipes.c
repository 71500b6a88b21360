/* Pipes and FIFOs. */
#include "runtime/model/conformance/harness.h"

static void write_to_fifo(void)
{
    int fd = must_open("fifo", O_WRONLY);
    put(fd, "x");
    close(fd);
}

static struct pipe_ends bulk;

static void write_in_bulk(void)
{
    static char data[200000];
    for (int i = 0; i < COUNT(data); i++)
        data[i] = i % 101;
    ssize_t size = write(bulk.writer, data, sizeof data);
    close(bulk.writer);
    CHECK(size == sizeof data);
}

TEST(a_pipe_is_a_stream_of_bytes)
{
    struct pipe_ends ends = new_pipe(0);
    put(ends.writer, "ab");
    put(ends.writer, "cd");
    CHECK(read_byte(ends.reader) == 1 && reads(ends.reader, "bcd"));
}

TEST(each_end_goes_one_way)
{
    struct pipe_ends ends = new_pipe(0);
    CHECK_FAILS(write(ends.reader, "x", 1), EBADF);
    CHECK_FAILS(read_byte(ends.writer), EBADF);
    CHECK(fcntl(ends.reader, F_GETFL) == O_RDONLY && fcntl(ends.writer, F_GETFL) == O_WRONLY);
}

TEST(pipe2_sets_flags_on_both_ends)
{
    int fds[2];
    struct pipe_ends ends = new_pipe(O_NONBLOCK | O_CLOEXEC);
    CHECK(fcntl(ends.writer, F_GETFL) & O_NONBLOCK && fcntl(ends.writer, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(read_byte(ends.reader), EAGAIN);
    CHECK_FAILS(pipe2(fds, O_APPEND), EINVAL);
}

TEST(both_ends_are_one_inode)
{
    struct pipe_ends ends = new_pipe(0);
    struct stat status = fstat_of(ends.reader);
    CHECK(status.st_mode == (S_IFIFO | 0600) && status.st_ino == fstat_of(ends.writer).st_ino);
    CHECK(status.st_ino != fstat_of(new_pipe(0).reader).st_ino);
}

TEST(a_pipe_cannot_be_sought_or_synced)
{
    int fd = new_pipe(0).writer;
    CHECK_FAILS(offset_of(fd), ESPIPE);
    CHECK_FAILS(pwrite(fd, "x", 1, 0), ESPIPE);
    CHECK_FAILS(fsync(fd), EINVAL);
}

TEST(the_end_of_file_comes_after_the_last_writer)
{
    struct pipe_ends ends = new_pipe(O_NONBLOCK);
    int copy = dup(ends.writer);
    close(ends.writer);
    CHECK_FAILS(read_byte(ends.reader), EAGAIN);
    put(copy, "x");
    close(copy);
    CHECK(events_now(ends.reader, POLLIN) == (POLLIN | POLLHUP) && reads(ends.reader, "x"));
    CHECK(events_now(ends.reader, POLLIN) == POLLHUP && reads(ends.reader, ""));
}

TEST(writing_without_a_reader_raises_sigpipe)
{
    struct pipe_ends ends = new_pipe(0);
    catch_signal(SIGPIPE, 0);
    close(ends.reader);
    CHECK(events_now(ends.writer, POLLOUT) & POLLERR);
    CHECK_FAILS(write(ends.writer, "x", 1), EPIPE);
    CHECK(caught(SIGPIPE) == 1);
}

TEST(empty_reads_and_writes_return_at_once)
{
    char byte;
    struct pipe_ends ends = new_pipe(0);
    CHECK(write(ends.writer, "", 0) == 0 && read(ends.reader, &byte, 0) == 0);
    CHECK(events_now(ends.reader, POLLIN) == 0);
}

TEST(a_read_waits_for_data)
{
    struct pipe_ends ends = new_pipe(0);
    pthread_t thread = write_later(ends.writer);
    CHECK(reads(ends.reader, "late"));
    join(thread);
}

TEST(a_large_write_waits_until_all_is_taken)
{
    char buffer[5000];
    int total = 0;
    bulk = new_pipe(0);
    pthread_t thread = start_thread(write_in_bulk);
    for (ssize_t size; (size = read(bulk.reader, buffer, sizeof buffer)) > 0;)
        for (int i = 0; i < size; i++)
            CHECK(buffer[i] == total++ % 101);
    join(thread);
    CHECK(total == 200000);
}

TEST(fionread_counts_at_either_end)
{
    struct pipe_ends ends = new_pipe(0);
    put(ends.writer, "abc");
    CHECK(unread_bytes(ends.reader) == 3 && unread_bytes(ends.writer) == 3);
}

TEST(a_pipe_holds_its_stated_capacity)
{
    char page[PAGE];
    struct pipe_ends ends = new_pipe(O_NONBLOCK);
    CHECK(fill(ends.writer) == fcntl(ends.reader, F_GETPIPE_SZ) &&
          !events_now(ends.writer, POLLOUT));
    CHECK(read(ends.reader, page, PAGE) == PAGE && events_now(ends.writer, POLLOUT) == POLLOUT);
}

TEST(the_capacity_is_rounded_up)
{
    struct pipe_ends ends = new_pipe(O_NONBLOCK);
    int size = fcntl(ends.writer, F_SETPIPE_SZ, PAGE + 1);
    CHECK(size > PAGE && fcntl(ends.reader, F_GETPIPE_SZ) == size && fill(ends.writer) == size);
    CHECK_FAILS(fcntl(ends.writer, F_SETPIPE_SZ, PAGE), EBUSY);
    CHECK_FAILS(fcntl(new_file("f", ""), F_GETPIPE_SZ), EBADF);
}

TEST(the_capacity_can_grow)
{
    struct pipe_ends ends = new_pipe(O_NONBLOCK);
    int size = fcntl(ends.writer, F_SETPIPE_SZ, 100000);
    CHECK(size == -1 ? errno == EPERM : size >= 100000 && fill(ends.writer) == size);
}

TEST(only_a_write_beyond_pipe_buf_is_cut_short)
{
    static char data[3 * PAGE];
    struct pipe_ends ends = new_pipe(O_NONBLOCK);
    CHECK(fcntl(ends.writer, F_SETPIPE_SZ, PAGE) == PAGE &&
          write(ends.writer, data, sizeof data) == PAGE);
    CHECK(read(ends.reader, data, PAGE) == PAGE && write(ends.writer, data, PAGE - 1) == PAGE - 1);
    CHECK_FAILS(write(ends.writer, data, 2), EAGAIN);
}

TEST(packet_mode_keeps_writes_apart)
{
    struct pipe_ends ends = new_pipe(O_DIRECT);
    put(ends.writer, "one");
    put(ends.writer, "two");
    put(ends.writer, "three");
    CHECK(reads(ends.reader, "one") && read_byte(ends.reader) == 1 && reads(ends.reader, "three"));
}

TEST(async_mode_raises_sigio_on_input)
{
    struct pipe_ends ends = new_pipe(0);
    block(SIGIO);
    CHECK(fcntl(ends.reader, F_SETOWN, getpid()) == 0 && fcntl(ends.reader, F_SETFL, O_ASYNC) == 0);
    CHECK(!is_pending(SIGIO));
    put(ends.writer, "x");
    await_signal(SIGIO);
}

TEST(a_chosen_async_signal_names_the_descriptor)
{
    struct pipe_ends ends = new_pipe(0);
    block(SIGRTMIN);
    CHECK(fcntl(ends.reader, F_SETOWN, getpid()) == 0 &&
          fcntl(ends.reader, F_SETSIG, SIGRTMIN) == 0);
    CHECK(fcntl(ends.reader, F_SETFL, O_ASYNC) == 0);
    put(ends.writer, "x");
    siginfo_t info = await_signal(SIGRTMIN);
    CHECK(info.si_fd == ends.reader && info.si_code == POLL_IN);
}

TEST(mkfifo_makes_a_fifo)
{
    CHECK(mkfifo("fifo", 0666) == 0 && lstat_of("fifo").st_mode == (S_IFIFO | 0644));
    CHECK_FAILS(mkfifo("fifo", 0666), EEXIST);
}

TEST(a_nonblocking_writer_needs_a_reader)
{
    CHECK(mkfifo("fifo", 0644) == 0);
    CHECK_FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
    int reader = must_open("fifo", O_RDONLY | O_NONBLOCK);
    CHECK(reads(reader, "") && events_now(reader, POLLIN) == 0);
    put(must_open("fifo", O_WRONLY | O_NONBLOCK), "x");
    CHECK(reads(reader, "x"));
}

TEST(opening_a_fifo_waits_for_the_other_end)
{
    CHECK(mkfifo("fifo", 0644) == 0);
    pthread_t thread = start_thread(write_to_fifo);
    int fd = must_open("fifo", O_RDONLY);
    CHECK(reads(fd, "x") && reads(fd, ""));
    join(thread);
}

TEST(a_fifo_forgets_its_data_when_all_close)
{
    CHECK(mkfifo("fifo", 0644) == 0);
    int fd = must_open("fifo", O_RDWR);
    put(fd, "x");
    close(fd);
    CHECK_FAILS(read_byte(must_open("fifo", O_RDWR | O_NONBLOCK)), EAGAIN);
}
