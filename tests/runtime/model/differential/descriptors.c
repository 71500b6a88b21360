/* Remembers what each descriptor is, and makes the calls that open, copy and close them. */
#include "interpreter.h"

/* No call makes more descriptors than this. */
#define ROOM 2

static struct file *table[END_FD];
/* Drawn by the step that made the descriptor. */
static int tags[END_FD];

struct file *file_of(int fd)
{
    static struct file closed;
    closed = (struct file){0};
    return fd >= 0 && fd < END_FD && table[fd] ? table[fd] : &closed;
}

bool is(int fd, int kinds)
{
    return file_of(fd)->kind & kinds;
}

int count_open(int kinds)
{
    int count = 0;
    for (int fd = FIRST_FD; fd < END_FD; fd++)
        count += is(fd, kinds);
    return count;
}

/* The descriptor whose tag scores best, or -1. The winner stays the same when others are taken
 * away or renumbered, which lets the shrinker drop the steps that made them. */
static int draw(int choice, int wanted, int allowed)
{
    int winner = -1;
    uint64_t best = 0;
    for (int fd = FIRST_FD; fd < END_FD; fd++) {
        uint64_t score = (tags[fd] ^ choice) * 0x9e3779b97f4a7c15UL;
        if (is(fd, wanted) && is(fd, allowed) && score >= best) {
            winner = fd;
            best = score;
        }
    }
    return winner;
}

int pick_fd(int wanted, int allowed)
{
    int choice = below(INT_MAX), stray = below(48);
    int fd = stray < 4 ? -1 : draw(choice, wanted, allowed);
    if (fd < 0 && stray % 4)
        fd = draw(choice, ANY, allowed);
    if (fd >= 0)
        return fd;
    for (fd = END_FD - 1; table[fd];)
        fd--;
    return fd;
}

void opened(int fd, int kind)
{
    static struct file files[ROOM * STEP_LIMIT], *next = files;
    if (fd < 0)
        return;
    CHECK(fd >= FIRST_FD && fd < END_FD);
    next->kind = kind;
    table[fd] = next++;
    tags[fd] = below(INT_MAX);
}

void opened_unknown(int fd)
{
    struct stat status;
    if (fd < 0)
        return;
    CHECK(!fstat(fd, &status));
    int flags = fcntl(fd, F_GETFL), access = flags & O_ACCMODE;
    int uses = (access != O_WRONLY ? READABLE : 0) | (access != O_RDONLY ? WRITABLE : 0);
    if (flags & O_PATH)
        opened(fd, PATH_ONLY);
    else if (S_ISDIR(status.st_mode))
        opened(fd, DIRECTORY);
    else if (S_ISFIFO(status.st_mode))
        opened(fd, PIPE | uses);
    else if (status.st_dev == scratch_status.st_dev)
        opened(fd, REGULAR | uses);
    else
        opened(fd, (fcntl(fd, F_GET_SEALS) >= 0 ? MEMFD : EVENTFD) | uses);
}

static void do_close(void)
{
    int fd = pick_fd(ANY, ANY);
    CALL(close(fd), "close(%d)", fd);
    table[fd] = NULL;
}

void make_room(void)
{
    while (count_open(ANY) + ROOM > END_FD - FIRST_FD) {
        int fd = draw(below(INT_MAX), ANY, ANY);
        CALL(close(fd), "close(%d)", fd);
        printf("; ");
        table[fd] = NULL;
    }
}

/* O_CREAT never goes with O_DIRECTORY: Linux 6.4 changed what that does. */
static struct named pick_open_flags(void)
{
    struct named flags = ONE_OF(NAMED(O_RDONLY), NAMED(O_WRONLY), NAMED(O_RDWR), NAMED(O_RDWR));
    int purpose = below(16);
    if (purpose < 7) {
        ADD(flags, O_CREAT);
        MAYBE(flags, 5, O_EXCL);
    } else if (purpose < 10) {
        flags = (struct named)NAMED(O_RDONLY | O_DIRECTORY);
    } else if (purpose == 10) {
        ADD(flags, O_PATH);
    } else if (purpose == 11 && one_in(2)) {
        ADD(flags, O_TMPFILE);
        MAYBE(flags, 4, O_EXCL);
    }
    MAYBE(flags, 8, O_TRUNC);
    MAYBE(flags, 6, O_APPEND);
    MAYBE(flags, 6, O_NOFOLLOW);
    MAYBE(flags, 6, O_CLOEXEC);
    MAYBE(flags, 30, O_NOATIME);
    return flags;
}

static void open_place(struct place place, struct named flags, bool is_at)
{
    struct stat status;
    int mode = PICK(int, 0666, 0666, 0666, 0644, 0600, 0755, 0444);
    bool exists = !fstatat(place.base, place.path, &status, 0);
    /* File systems differ on whether a removed directory can hold a file with no name. */
    if ((flags.value & O_TMPFILE) == O_TMPFILE && exists && !status.st_nlink)
        return;
    if (one_in(8) || (exists && S_ISFIFO(status.st_mode)))
        ADD(flags, O_NONBLOCK);
    opened_unknown(is_at ? CALL(openat(place.base, place.path, flags.value, mode),
                                "openat(%s, %s, %#o)", place.text, flags.text, mode)
                         : CALL(syscall(SYS_open, place.path, flags.value, mode),
                                "open(\"%s\", %s, %#o)", place.path, flags.text, mode));
}

static enum wish wish_for(int flags)
{
    return flags & O_DIRECTORY            ? A_DIRECTORY
           : flags & O_CREAT && one_in(2) ? MISSING
           : flags & O_ACCMODE            ? NO_DIRECTORY
                                          : EXISTING;
}

static void do_open(void)
{
    struct named flags = pick_open_flags();
    open_place(pick_path(wish_for(flags.value)), flags, false);
}

static void do_openat(void)
{
    struct named flags = pick_open_flags();
    open_place(pick_place(wish_for(flags.value)), flags, true);
}

static void do_reopen(void)
{
    struct named flags = ONE_OF(NAMED(O_RDONLY), NAMED(O_WRONLY), NAMED(O_RDWR));
    MAYBE(flags, 8, O_TRUNC);
    MAYBE(flags, 8, O_APPEND);
    open_place(place_of_fd(pick_fd(FILES | PIPE | PATH_ONLY, ANY & ~ANONYMOUS)), flags, false);
}

static void do_pipe2(void)
{
    int fds[2];
    struct named flags = NAMED(O_NONBLOCK);
    MAYBE(flags, 3, O_DIRECT);
    MAYBE(flags, 4, O_CLOEXEC);
    if (CALL(pipe2(fds, flags.value), "pipe2(%s)", flags.text) < 0)
        return;
    printf(" [%d, %d]", fds[0], fds[1]);
    opened(fds[0], PIPE | READABLE);
    opened(fds[1], PIPE | WRITABLE);
}

static void do_memfd_create(void)
{
    struct named flags = NO_FLAGS;
    if (!one_in(4))
        ADD(flags, MFD_ALLOW_SEALING);
    MAYBE(flags, 3, MFD_CLOEXEC);
    opened(CALL(memfd_create("m", flags.value), "memfd_create(\"m\", %s)", flags.text),
           MEMFD | READABLE | WRITABLE);
}

static void do_dup(void)
{
    int fd = pick_fd(ANY, ANY), other = FIRST_FD + below(END_FD - FIRST_FD), copy;
    struct named flags = ONE_OF(NO_FLAGS, NAMED(O_CLOEXEC));
    struct named command = ONE_OF(NAMED(F_DUPFD), NAMED(F_DUPFD_CLOEXEC));
    switch (below(4)) {
    case 0:
        copy = CALL(dup(fd), "dup(%d)", fd);
        break;
    case 1:
        copy = CALL(dup2(fd, other), "dup2(%d, %d)", fd, other);
        break;
    case 2:
        copy = CALL(dup3(fd, other, flags.value), "dup3(%d, %d, %s)", fd, other, flags.text);
        break;
    default:
        copy = CALL(fcntl(fd, command.value, other), "fcntl(%d, %s, %d)", fd, command.text, other);
    }
    if (copy >= END_FD) {
        close(copy);
    } else if (copy >= 0) {
        table[copy] = table[fd];
        tags[copy] = below(INT_MAX);
    }
}

static int status_flags(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    int shown = O_ACCMODE | O_APPEND | O_NONBLOCK | O_DIRECT | O_PATH | O_NOATIME;
    return flags < 0 ? flags : flags & shown;
}

static void do_fcntl(void)
{
    int fd = pick_fd(ANY, ANY), on_exec = below(2);
    struct named flags = NO_FLAGS;
    MAYBE(flags, 3, O_APPEND);
    if (one_in(2) || !is(fd, FILES | DIRECTORY))
        ADD(flags, O_NONBLOCK);
    if (one_in(3) && is(fd, PIPE))
        ADD(flags, O_DIRECT);
    switch (below(6)) {
    case 0 ... 1:
        CALL(status_flags(fd), "fcntl(%d, F_GETFL)", fd);
        break;
    case 2:
        CALL(fcntl(fd, F_SETFL, flags.value), "fcntl(%d, F_SETFL, %s)", fd, flags.text);
        break;
    case 3:
        CALL(fcntl(fd, F_SETFD, on_exec), "fcntl(%d, F_SETFD, %d)", fd, on_exec);
        break;
    default:
        CALL(fcntl(fd, F_GETFD), "fcntl(%d, F_GETFD)", fd);
    }
}

static void do_readlink_fd(void)
{
    char target[PATH_MAX] = "";
    struct place place = place_of_fd(pick_fd(ANY, ANY));
    /* The length would give away the scratch path. */
    if (!CALL(readlink(place.path, target, sizeof target - 1) < 0 ? -1 : 0, "readlink(\"%s\")",
              place.path))
        show_path(target);
}

const struct call descriptor_calls[] = {
    ROW(open, 10), ROW(openat, 14), ROW(reopen, 2), ROW(pipe2, 3),       ROW(memfd_create, 2),
    ROW(close, 6), ROW(dup, 4),     ROW(fcntl, 6),  ROW(readlink_fd, 3), {0}};
