/* The calls that make, move, remove and list names. */
#include "interpreter.h"

#include <dirent.h>

/* Half the calls whose places allow it take the older form, which has no descriptor. */
static bool takes_old_form(struct place first, struct place second, int flags)
{
    return one_in(2) && first.base == AT_FDCWD && second.base == AT_FDCWD && !flags;
}

static void do_mkdir(void)
{
    struct place at = pick_place(MISSING);
    int mode = PICK(int, 0777, 0777, 0777, 0755, 0700);
    if (takes_old_form(at, at, 0))
        CALL(mkdir(at.path, mode), "mkdir(\"%s\", %#o)", at.path, mode);
    else
        CALL(mkdirat(at.base, at.path, mode), "mkdirat(%s, %#o)", at.text, mode);
}

static void do_mkfifo(void)
{
    struct place at = pick_place(MISSING);
    CALL(mkfifoat(at.base, at.path, 0666), "mkfifoat(%s, 0666)", at.text);
}

static void do_rmdir(void)
{
    struct place at = pick_place(A_DIRECTORY);
    if (takes_old_form(at, at, 0))
        CALL(rmdir(at.path), "rmdir(\"%s\")", at.path);
    else
        CALL(unlinkat(at.base, at.path, AT_REMOVEDIR), "unlinkat(%s, AT_REMOVEDIR)", at.text);
}

static void do_unlink(void)
{
    struct place at = pick_place(NO_DIRECTORY);
    if (takes_old_form(at, at, 0))
        CALL(unlink(at.path), "unlink(\"%s\")", at.path);
    else
        CALL(unlinkat(at.base, at.path, 0), "unlinkat(%s, 0)", at.text);
}

static void do_rename(void)
{
    struct named flags = NO_FLAGS;
    MAYBE(flags, 5, RENAME_NOREPLACE);
    MAYBE(flags, 5, RENAME_EXCHANGE);
    struct place from = pick_place(EXISTING), to = pick_place(one_in(2) ? MISSING : EXISTING);
    if (takes_old_form(from, to, flags.value))
        CALL(rename(from.path, to.path), "rename(\"%s\", \"%s\")", from.path, to.path);
    else
        CALL(syscall(SYS_renameat2, from.base, from.path, to.base, to.path, flags.value),
             "renameat2(%s, %s, %s)", from.text, to.text, flags.text);
}

static void do_link(void)
{
    struct stat status;
    struct named flags = ONE_OF(NO_FLAGS, NO_FLAGS, NAMED(AT_SYMLINK_FOLLOW));
    struct place from = pick_place(NO_DIRECTORY), to = pick_place(MISSING);
    if (one_in(2) && flags.value)
        from = place_of_fd(pick_fd(REGULAR, FILES));
    /* Whether another user's file can be linked depends on fs.protected_hardlinks. */
    if (geteuid() &&
        !fstatat(from.base, from.path, &status, flags.value ? 0 : AT_SYMLINK_NOFOLLOW) &&
        status.st_uid != geteuid())
        return;
    if (takes_old_form(from, to, flags.value))
        CALL(link(from.path, to.path), "link(\"%s\", \"%s\")", from.path, to.path);
    else
        CALL(linkat(from.base, from.path, to.base, to.path, flags.value), "linkat(%s, %s, %s)",
             from.text, to.text, flags.text);
}

static void do_symlink(void)
{
    const char *target = pick_link_target();
    struct place at = pick_place(MISSING);
    if (takes_old_form(at, at, 0))
        CALL(symlink(target, at.path), "symlink(\"%s\", \"%s\")", target, at.path);
    else
        CALL(symlinkat(target, at.base, at.path), "symlinkat(\"%s\", %s)", target, at.text);
}

static void do_readlink(void)
{
    char target[32] = "";
    int size = PICK(int, 0, 1, 2, 31, 31, 31, 31, 31);
    struct place at = pick_place(A_LINK);
    if (takes_old_form(at, at, 0))
        CALL(readlink(at.path, target, size), "readlink(\"%s\", %d)", at.path, size);
    else
        CALL(readlinkat(at.base, at.path, target, size), "readlinkat(%s, %d)", at.text, size);
    if (*target)
        show_path(target);
}

static void do_chdir(void)
{
    struct place at = pick_path(A_DIRECTORY);
    CALL(chdir(at.path), "chdir(\"%s\")", at.path);
}

/* It mostly goes home, since little works in a directory that has been removed. */
static void do_fchdir(void)
{
    int fd = pick_fd(DIRECTORY | PATH_ONLY, ANY);
    if (one_in(3))
        CALL(fchdir(fd), "fchdir(%d)", fd);
    else
        CALL(fchdir(scratch_fd), "fchdir(SCRATCH)");
}

static void do_getcwd(void)
{
    char path[PATH_MAX];
    int size = one_in(8) ? 2 : PATH_MAX;
    if (!CALL(syscall(SYS_getcwd, path, size) < 0 ? -1 : 0, "getcwd(%d)", size))
        show_path(path);
}

#define ENTRY_LIMIT 32
typedef char entry_text[NAME_MAX + 8];

/* Reads the whole directory, rewinds it, and returns the number of entries. */
static long list(int fd, int size, entry_text *entries)
{
    char buffer[PAGE] __attribute__((aligned(8)));
    long count = 0, got;
    while ((got = getdents64(fd, buffer, size)) > 0) {
        for (long offset = 0; offset < got;) {
            struct dirent64 *entry = (struct dirent64 *)(buffer + offset);
            CHECK(count < ENTRY_LIMIT);
            sprintf(entries[count++], "%s:%c", entry->d_name,
                    "?p??d???f?l?s???"[entry->d_type % 16]);
            offset += entry->d_reclen;
        }
    }
    /* On ext4, the offset at the end is so large that it changes the error of a read. */
    return got < 0 || lseek(fd, 0, SEEK_SET) ? -1 : count;
}

static int compare_entries(const void *first, const void *second)
{
    return strcmp(first, second);
}

static void do_getdents64(void)
{
    entry_text entries[ENTRY_LIMIT];
    int fd = pick_fd(DIRECTORY, ANY), size = PICK(int, 32, 64, PAGE, PAGE);
    long count = CALL(list(fd, size, entries), "getdents64(%d, %d)", fd, size);
    if (count > 0)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (long i = 0; i < count; i++)
        printf(" %s", entries[i]);
}

const struct call name_calls[] = {ROW(mkdir, 8),
                                  ROW(mkfifo, 2),
                                  ROW(rmdir, 5),
                                  ROW(unlink, 14),
                                  ROW(rename, 12),
                                  ROW(link, 5),
                                  ROW(symlink, 5),
                                  ROW(readlink, 3),
                                  ROW(chdir, 2),
                                  ROW(fchdir, 5),
                                  ROW(getcwd, 2),
                                  ROW(getdents64, 5),
                                  {0}};
