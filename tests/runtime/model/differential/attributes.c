/* The calls that read and change modes, owners, times and locks, and the caller's identity. */
#include "interpreter.h"

#include <sys/file.h>

#define WITH_INODE (ANY & ~ANONYMOUS)

static void show_status(mode_t mode, uid_t user, gid_t group, long size, long links)
{
    printf(" mode=%#o user=%s group=%s", mode, user == getuid() ? "own" : "other",
           group == getgid() ? "own" : "other");
    if (S_ISREG(mode) || S_ISLNK(mode))
        printf(" size=%ld links=%ld", size, links);
}

static void show_stat(long result, const struct stat *status)
{
    if (!result)
        show_status(status->st_mode, status->st_uid, status->st_gid, status->st_size,
                    status->st_nlink);
}

static void do_stat(void)
{
    struct stat status;
    struct named call = ONE_OF({SYS_stat, "stat"}, {SYS_lstat, "lstat"});
    struct place at = pick_path(EXISTING);
    if (one_in(6) && call.value == SYS_stat)
        at = place_of_fd(pick_fd(WITH_INODE, WITH_INODE));
    show_stat(CALL(syscall(call.value, at.path, &status), "%s(\"%s\")", call.text, at.path),
              &status);
}

static void do_fstat(void)
{
    struct stat status;
    int fd = pick_fd(ANY, ANY);
    long result = CALL(syscall(SYS_fstat, fd, &status), "fstat(%d)", fd);
    if (!is(fd, ANONYMOUS))
        show_stat(result, &status);
}

static void do_fstatat(void)
{
    struct stat status;
    struct statx more;
    struct named flags = NO_FLAGS;
    MAYBE(flags, 2, AT_SYMLINK_NOFOLLOW);
    MAYBE(flags, 3, AT_EMPTY_PATH);
    struct place at = pick_place(EXISTING);
    if (one_in(2))
        show_stat(CALL(fstatat(at.base, at.path, &status, flags.value), "fstatat(%s, %s)", at.text,
                       flags.text),
                  &status);
    else if (!CALL(statx(at.base, at.path, flags.value, STATX_BASIC_STATS, &more), "statx(%s, %s)",
                   at.text, flags.text))
        show_status(more.stx_mode, more.stx_uid, more.stx_gid, more.stx_size, more.stx_nlink);
}

static void do_access(void)
{
    struct named mode =
        ONE_OF(NAMED(F_OK), NAMED(R_OK), NAMED(W_OK), NAMED(X_OK), NAMED(R_OK | W_OK));
    struct named flags = NO_FLAGS;
    MAYBE(flags, 2, AT_EACCESS);
    MAYBE(flags, 4, AT_SYMLINK_NOFOLLOW);
    struct place at = pick_place(EXISTING);
    if (at.base == AT_FDCWD && !flags.value)
        CALL(access(at.path, mode.value), "access(\"%s\", %s)", at.path, mode.text);
    else
        CALL(syscall(SYS_faccessat2, at.base, at.path, mode.value, flags.value),
             "faccessat2(%s, %s, %s)", at.text, mode.text, flags.text);
}

/* No set-id bits, since kernels differ on when they are cleared. No sticky directory that others
 * can write, since sysctls decide what that allows. The scratch folder stays open to all. */
static void do_chmod(void)
{
    int mode = PICK(int, 0777, 0777, 0777, 0755, 0770, 0700, 0666, 0644, 0555, 0333, 01755, 0);
    int fd = pick_fd(FILES | DIRECTORY, WITH_INODE), form = below(3);
    struct place at = pick_place(EXISTING);
    if (form ? is_scratch_folder(at.base, at.path) : is_scratch_folder(fd, ""))
        mode = 0777;
    if (!form)
        CALL(fchmod(fd, mode), "fchmod(%d, %#o)", fd, mode);
    else if (form == 1 && at.base == AT_FDCWD)
        CALL(chmod(at.path, mode), "chmod(\"%s\", %#o)", at.path, mode);
    else
        CALL(fchmodat(at.base, at.path, mode, 0), "fchmodat(%s, %#o)", at.text, mode);
}

/* Only root names another id, since a user's namespace may not map it. */
static struct named pick_id(int own)
{
    struct named other = {getuid() ? own : OTHER_ID, "other"};
    return ONE_OF({-1, "-1"}, {own, "own"}, other);
}

static void do_chown(void)
{
    struct named user = pick_id(getuid()), group = pick_id(getgid());
    struct named flags = ONE_OF(NO_FLAGS, NAMED(AT_SYMLINK_NOFOLLOW));
    struct named call = ONE_OF({SYS_chown, "chown"}, {SYS_lchown, "lchown"});
    int fd = pick_fd(FILES | DIRECTORY, WITH_INODE), form = below(3);
    struct place at = pick_place(EXISTING);
    if (!form)
        CALL(fchown(fd, user.value, group.value), "fchown(%d, %s, %s)", fd, user.text, group.text);
    else if (form == 1 && at.base == AT_FDCWD)
        CALL(syscall(call.value, at.path, user.value, group.value), "%s(\"%s\", %s, %s)", call.text,
             at.path, user.text, group.text);
    else
        CALL(fchownat(at.base, at.path, user.value, group.value, flags.value),
             "fchownat(%s, %s, %s, %s)", at.text, user.text, group.text, flags.text);
}

static void do_umask(void)
{
    int mask = PICK(int, 0, 0, 0, 002, 022, 022, 077, 0222);
    CALL(umask(mask), "umask(%#o)", mask);
}

/* The only time that is shown is one that this very call has set. */
static void do_utimensat(void)
{
    struct stat status;
    struct named flags = ONE_OF(NO_FLAGS, NAMED(AT_SYMLINK_NOFOLLOW));
    struct named nanoseconds = ONE_OF(NAMED(0), NAMED(0), NAMED(0), NAMED(UTIME_NOW),
                                      NAMED(UTIME_NOW), NAMED(UTIME_OMIT), NAMED(1000000000));
    struct timespec time = {1000 + below(1000), nanoseconds.value}, times[] = {time, time};
    struct place at = pick_place(EXISTING);
    if (!CALL(utimensat(at.base, at.path, times, flags.value), "utimensat(%s, {%ld, %s}, %s)",
              at.text, time.tv_sec, nanoseconds.text, flags.text) &&
        !time.tv_nsec && !fstatat(at.base, at.path, &status, flags.value))
        printf(" mtime=%ld", status.st_mtime);
}

static void do_seteuid(void)
{
    int user = one_in(3) ? OTHER_ID : 0;
    if (!getuid())
        CALL(seteuid(user), "seteuid(%d)", user);
}

static void do_flock(void)
{
    int fd = pick_fd(REGULAR, WITH_INODE);
    struct named operation = ONE_OF(NAMED(LOCK_SH), NAMED(LOCK_EX), NAMED(LOCK_UN));
    CALL(flock(fd, operation.value | LOCK_NB), "flock(%d, %s|LOCK_NB)", fd, operation.text);
}

/* Which of several conflicting locks is reported is the kernel's choice. */
static void do_lock(void)
{
    int fd = pick_fd(REGULAR, FILES | PATH_ONLY), start = below(12) - 1, length = below(10) - 2;
    struct named command = ONE_OF(NAMED(F_OFD_SETLK), NAMED(F_OFD_SETLK), NAMED(F_OFD_GETLK),
                                  NAMED(F_SETLK), NAMED(F_GETLK));
    struct named type = ONE_OF(NAMED(F_RDLCK), NAMED(F_WRLCK));
    struct named whence =
        ONE_OF(NAMED(SEEK_SET), NAMED(SEEK_SET), NAMED(SEEK_CUR), NAMED(SEEK_END));
    bool asks = command.value == F_OFD_GETLK || command.value == F_GETLK;
    if (one_in(4) && !asks)
        type = (struct named)NAMED(F_UNLCK);
    struct flock lock = {type.value, whence.value, start, length, 0};
    if (!CALL(fcntl(fd, command.value, &lock), "fcntl(%d, %s, {%s, %s, %d, %d})", fd, command.text,
              type.text, whence.text, start, length) &&
        asks)
        printf(lock.l_type == F_UNLCK ? " free" : " held");
}

const struct call attribute_calls[] = {
    ROW(stat, 6),  ROW(fstat, 6),     ROW(fstatat, 5), ROW(access, 4), ROW(chmod, 4), ROW(chown, 3),
    ROW(umask, 1), ROW(utimensat, 2), ROW(seteuid, 2), ROW(flock, 5),  ROW(lock, 9),  {0}};
