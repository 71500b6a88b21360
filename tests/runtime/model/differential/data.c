/* The calls that read, write, seek and change the size of a file. */
#include "interpreter.h"

#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static char data[DATA_LIMIT];

/* Of the fields of a signalfd_siginfo, these would differ from run to run. */
static void hide_senders(long size)
{
    for (long start = 0; start < size; start += 128)
        memset(data + start + 12, 0, 8);
}

static void finish_read(int fd, long result)
{
    note_received(fd, result);
    if (is(fd, SIGNALFD))
        hide_senders(result);
    show_data(data, result);
}

static void do_read(void)
{
    int fd = pick_fd(READABLE | CONNECTED, ANY), size = pick_size();
    finish_read(fd, CALL(read(fd, data, size), "read(%d, %d)", fd, size));
}

static void do_pread(void)
{
    int fd = pick_fd(FILES, ANY & ~ANONYMOUS), size = pick_size();
    long offset = pick_offset();
    finish_read(fd, CALL(pread(fd, data, size, offset), "pread(%d, %d, %ld)", fd, size, offset));
}

/* Kernels differ on empty vectors, and on vectors for the anonymous kinds. */
static void do_readv(void)
{
    int fd = pick_fd(READABLE | CONNECTED, ANY & ~ANONYMOUS);
    int first = below(8), second = 1 + pick_size();
    long offset = pick_offset();
    struct iovec parts[] = {{data, first}, {data + first, second}};
    if (one_in(is(fd, FILES) ? 2 : 10))
        finish_read(fd, CALL(preadv(fd, parts, 2, offset), "preadv(%d, [%d, %d], %ld)", fd, first,
                             second, offset));
    else
        finish_read(fd, CALL(readv(fd, parts, 2), "readv(%d, [%d, %d])", fd, first, second));
}

/* Fills the buffer, and returns how much of it to write. */
static int prepare_write(int fd)
{
    int size = pick_size();
    fill(data, DATA_LIMIT);
    /* Kernels differ on whether an eventfd takes a longer write. */
    if (is(fd, EVENTFD) && size > 8)
        return 8;
    return is(fd, SOCKETS) ? size % 32 : size;
}

static void do_write(void)
{
    int fd = pick_fd(WRITABLE | CONNECTED, ANY), size = prepare_write(fd);
    if (may_send(fd))
        note_sent(fd, CALL(write(fd, data, size), "write(%d, \"%.3s\"..., %d)", fd, data, size));
}

static void do_pwrite(void)
{
    int fd = pick_fd(FILES, ANY & ~ANONYMOUS), size = prepare_write(fd);
    long offset = pick_offset();
    CALL(pwrite(fd, data, size, offset), "pwrite(%d, \"%.3s\"..., %d, %ld)", fd, data, size,
         offset);
}

static void do_writev(void)
{
    int fd = pick_fd(WRITABLE | CONNECTED, ANY & ~ANONYMOUS);
    int first = below(8), second = 1 + prepare_write(fd);
    long offset = pick_offset();
    struct named flags = ONE_OF(NO_FLAGS, NAMED(RWF_APPEND));
    struct iovec parts[] = {{data, first}, {data + first, second}};
    if (one_in(3) && is(fd, FILES))
        CALL(pwritev2(fd, parts, 2, offset, flags.value),
             "pwritev2(%d, \"%.3s\"..., [%d, %d], %ld, %s)", fd, data, first, second, offset,
             flags.text);
    else if (one_in(is(fd, FILES) ? 2 : 10))
        CALL(pwritev(fd, parts, 2, offset), "pwritev(%d, \"%.3s\"..., [%d, %d], %ld)", fd, data,
             first, second, offset);
    else if (may_send(fd))
        note_sent(fd, CALL(writev(fd, parts, 2), "writev(%d, \"%.3s\"..., [%d, %d])", fd, data,
                           first, second));
}

/* Offsets in a directory, and holes, are up to the file system. */
static void do_lseek(void)
{
    int fd = pick_fd(FILES, ANY & ~DIRECTORY);
    long offset = pick_offset() - (one_in(3) ? 10 : 0);
    struct named whence =
        ONE_OF(NAMED(SEEK_SET), NAMED(SEEK_SET), NAMED(SEEK_CUR), NAMED(SEEK_END));
    CALL(lseek(fd, offset, whence.value), "lseek(%d, %ld, %s)", fd, offset, whence.text);
}

static void do_ftruncate(void)
{
    int fd = pick_fd(FILES, ANY & ~ANONYMOUS);
    long size = pick_offset();
    CALL(ftruncate(fd, size), "ftruncate(%d, %ld)", fd, size);
}

static void do_truncate(void)
{
    struct place at = pick_path(A_FILE);
    long size = pick_offset();
    CALL(truncate(at.path, size), "truncate(\"%s\", %ld)", at.path, size);
}

static void do_fallocate(void)
{
    int fd = pick_fd(FILES, ANY & ~ANONYMOUS), size = pick_size();
    long offset = pick_offset();
    struct named mode = ONE_OF(NO_FLAGS, NO_FLAGS, NAMED(FALLOC_FL_KEEP_SIZE),
                               NAMED(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE));
    CALL(fallocate(fd, mode.value, offset, size), "fallocate(%d, %s, %ld, %d)", fd, mode.text,
         offset, size);
}

static long send_file(int to, const char *name, int from)
{
    int size = 1 + pick_size();
    off_t offset = pick_offset();
    if (one_in(2))
        return CALL(sendfile(to, from, NULL, size), "sendfile(%s, %d, NULL, %d)", name, from, size);
    long result = CALL(sendfile(to, from, &offset, size), "sendfile(%s, %d, [%ld], %d)", name, from,
                       offset, size);
    printf(" [%ld]", offset);
    return result;
}

/* A copy within one file may read what it has just written, depending on the file system. */
static void do_sendfile(void)
{
    char name[16];
    struct stat source, target;
    int from = pick_fd(FILES, FILES), to = pick_fd(FILES, FILES);
    if (!fstat(from, &source) && !fstat(to, &target) && source.st_dev == target.st_dev &&
        source.st_ino == target.st_ino)
        return;
    sprintf(name, "%d", to);
    send_file(to, name, from);
}

/* A pipe or a socket holds the file's pages and not a copy, so it is read at once. */
static void do_sendfile_to_channel(void)
{
    int from = pick_fd(FILES, FILES), ends[2];
    bool is_pipe = one_in(2);
    if (!is(from, FILES))
        return;
    CHECK(!(is_pipe ? pipe2(ends, O_NONBLOCK)
                    : socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends)));
    if (send_file(ends[1], is_pipe ? "a new pipe" : "a new socket", from) > 0)
        show_data(data, read(ends[0], data, sizeof data));
    close(ends[0]);
    close(ends[1]);
}

static void do_fionread(void)
{
    int fd = pick_fd(PIPE | SOCKETS, ANY & ~ANONYMOUS & ~DIRECTORY), count;
    if (!CALL(ioctl(fd, FIONREAD, &count), "ioctl(%d, FIONREAD)", fd))
        printf(" [%d]", count);
}

const struct call data_calls[] = {ROW(read, 16),    ROW(pread, 6),
                                  ROW(readv, 5),    ROW(write, 18),
                                  ROW(pwrite, 5),   ROW(writev, 5),
                                  ROW(lseek, 6),    ROW(ftruncate, 3),
                                  ROW(truncate, 2), ROW(fallocate, 2),
                                  ROW(sendfile, 2), ROW(sendfile_to_channel, 1),
                                  ROW(fionread, 3), {0}};
