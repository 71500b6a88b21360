/* Makes the calls that its input spells, four bytes each, and prints every answer. None waits. */
#include "runtime/model/check.h"

#include <stdbool.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#define FIRST_FD 3
#define FDS 7

static const char *const paths[] = {"a", "b", "c", "d", "d/a", "d/e", "a/x", "d/", "missing/a"};
static const int open_flags[] = {O_RDONLY,
                                 O_WRONLY,
                                 O_RDWR,
                                 O_RDWR | O_CREAT,
                                 O_WRONLY | O_CREAT | O_TRUNC,
                                 O_RDWR | O_CREAT | O_EXCL,
                                 O_RDWR | O_CREAT | O_APPEND,
                                 O_DIRECTORY,
                                 O_NOFOLLOW};

#define PICK(array, byte) (array[(byte) % (sizeof array / sizeof *array)])
#define TRY(call) succeeded(#call, result = (call))

static bool succeeded(const char *call, long result)
{
    printf("%s = %ld %d\n", call, result, result < 0 ? errno : 0);
    return result >= 0;
}

static void show_status(const struct stat *status)
{
    bool is_file = S_ISREG(status->st_mode);
    printf("  %o %ld %ld\n", status->st_mode & S_IFMT, is_file ? status->st_size : 0,
           is_file ? status->st_nlink : 0);
}

static void show_data(const unsigned char *data, long size)
{
    for (long i = 0; i < size; i++)
        printf("%02x%s", data[i], i + 1 < size ? "" : "\n");
}

static void use_name(int choice, const char *path, const char *other, int value)
{
    long result;
    struct stat status;
    printf("%s %s %d: ", path, other, value);
    switch (choice) {
    case 0 ... 3:
        TRY(open(path, PICK(open_flags, value), 0600));
        break;
    case 4:
        TRY(unlink(path));
        break;
    case 5:
        value % 3 ? TRY(mkdir("d", 0700)) : TRY(rmdir(path));
        break;
    case 6:
        /* The model does not move directories, and kernels differ on which error "d/" gets. */
        if ((lstat(path, &status) || !S_ISDIR(status.st_mode)) && strcmp(other, "d/"))
            value % 2 ? TRY(rename(path, other)) : TRY(link(path, other));
        break;
    case 7:
        value % 4 ? TRY(access(path, F_OK)) : TRY(symlink(PICK(paths, value % 3), path));
        break;
    default:
        if (value % 2 ? TRY(stat(path, &status)) : TRY(lstat(path, &status)))
            show_status(&status);
    }
}

static void use_descriptor(int choice, int fd, int other, int value)
{
    long result;
    unsigned char data[64];
    struct stat status;
    struct pollfd watched = {fd, POLLIN | POLLOUT, 0};
    struct epoll_event event = {EPOLLIN, {.u64 = value}};
    int pair[2], size = value % 24;
    printf("%d %d %d: ", fd, other, value);
    /* Kernels differ on whether an eventfd takes a longer write. */
    if (size > 8 && lseek(fd, 0, SEEK_CUR) == 0 && pread(fd, data, 0, 0) < 0 && errno == ESPIPE)
        size = 8;
    memset(data, value, sizeof data);
    memset(data + 1, 0, 7);
    switch (choice) {
    case 0 ... 2:
        if (choice == 2 ? TRY(pread(fd, data, size, other)) : TRY(read(fd, data, size)))
            show_data(data, result);
        break;
    case 3 ... 5:
        choice == 5 ? TRY(pwrite(fd, data, size, other * 3)) : TRY(write(fd, data, size));
        break;
    case 6 ... 7:
        TRY(close(fd));
        break;
    case 8:
        value % 2 ? TRY(dup2(fd, other))
                  : TRY(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK));
        break;
    case 9:
        if (fstat(fd, &status) || !S_ISDIR(status.st_mode))
            value % 2 ? TRY(lseek(fd, size - 4, other % 3)) : TRY(ftruncate(fd, size));
        break;
    case 10:
        if (TRY(fstat(fd, &status)))
            show_status(&status);
        break;
    case 11:
        if (TRY(poll(&watched, 1, 0)))
            printf("  %x\n", watched.revents);
        break;
    case 12:
        value % 4 == 0   ? TRY(pipe2(pair, O_NONBLOCK))
        : value % 4 == 1 ? TRY(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair))
        : value % 4 == 2 ? TRY(eventfd(other, EFD_NONBLOCK))
                         : TRY(epoll_create1(0));
        break;
    default:
        /* Which of several ready descriptors comes first is the kernel's choice. */
        value % 2 ? TRY(epoll_ctl(fd, 1 + value % 3, other, &event))
                  : TRY(epoll_wait(fd, &event, 1, 0));
    }
}

int main(void)
{
    static unsigned char input[4000];
    long size = read(0, input, sizeof input);
    signal(SIGPIPE, SIG_IGN);
    for (unsigned char *step = input; step + 4 <= input + size; step += 4) {
        if (step[0] % 23 < 9)
            use_name(step[0] % 23, PICK(paths, step[1]), PICK(paths, step[2]), step[3]);
        else
            use_descriptor(step[0] % 23 - 9, FIRST_FD + step[1] % FDS, FIRST_FD + step[2] % FDS,
                           step[3]);
        syscall(SYS_close_range, FIRST_FD + FDS, ~0U, 0);
    }
}
