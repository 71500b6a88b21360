/* Chooses paths, none of which leads out of the scratch folder.
 *
 * The folder starts empty. A link's target is relative and ends in a name, so a name always leads
 * to something strictly below the folder, wherever links and directories have been moved. A ".."
 * either comes right after a name, or opens a path whose base is not the scratch folder. So every
 * open directory, and the working directory, is the scratch folder or below it. */
#include "interpreter.h"

#define TRIES 6

int scratch_fd;
char scratch_path[PATH_MAX];
struct stat scratch_status;

void enter_scratch_folder(void)
{
    umask(0);
    CHECK(!mkdir("sequence", 0777) && !chdir("sequence") && !chmod(".", 0777));
    umask(022);
    CHECK(getcwd(scratch_path, sizeof scratch_path) && !stat(".", &scratch_status));
    int fd = open(".", O_RDONLY | O_DIRECTORY);
    scratch_fd = fcntl(fd, F_DUPFD, 2 * END_FD);
    CHECK(scratch_fd >= 0 && !close(fd));
}

static bool is_scratch_status(const struct stat *status)
{
    return status->st_dev == scratch_status.st_dev && status->st_ino == scratch_status.st_ino;
}

bool is_scratch_folder(int base, const char *path)
{
    struct stat status;
    return !fstatat(base, path, &status, AT_EMPTY_PATH) && is_scratch_status(&status);
}

static bool may_go_up(int base)
{
    struct stat status;
    return !fstatat(base, "", &status, AT_EMPTY_PATH) && !is_scratch_status(&status);
}

const char *pick_link_target(void)
{
    return PICK(const char *, "a", "b", "c", "d", "d", "e", "d/", "a/", "d/a", "d/e", "./b",
                "d/../a", "missing/a", "");
}

static void spell(struct place *place)
{
    const char *start = one_in(4) ? PICK(const char *, "d/", "d/", "d/", "e/", "a/", "d/e/", "./",
                                         "d//", "d/../", "../", "../")
                                  : "";
    const char *name = PICK(const char *, "a", "b", "c", "d", "d", "e", "f");
    const char *end = one_in(10) ? PICK(const char *, "/", "/", "/.", "/..") : "";
    if (one_in(20)) {
        start = PICK(const char *, ".", ".", "..", "..", "", "missing/a");
        name = end = "";
    }
    if (!strncmp(start, "..", 2) && !may_go_up(place->base))
        start++;
    sprintf(place->path, "%s%s%s", start, name, end);
}

static bool grants(const struct place *place, enum wish wish)
{
    static const mode_t types[] = {
        [A_DIRECTORY] = S_IFDIR, [A_FILE] = S_IFREG, [A_LINK] = S_IFLNK, [A_SOCKET] = S_IFSOCK};
    struct stat status;
    if (fstatat(place->base, place->path, &status, AT_SYMLINK_NOFOLLOW))
        return wish == MISSING && errno == ENOENT;
    if (wish == NO_DIRECTORY)
        return !S_ISDIR(status.st_mode);
    return wish == EXISTING || (status.st_mode & S_IFMT) == types[wish];
}

static struct place described(struct place place)
{
    char base[16] = "AT_FDCWD";
    if (place.base != AT_FDCWD)
        sprintf(base, "%d", place.base);
    sprintf(place.text, "%s, \"%s\"", base, place.path);
    return place;
}

static struct place pick_from(int base, enum wish wish)
{
    /* All are drawn first, so that the step's later choices do not depend on what exists. */
    struct place places[TRIES];
    for (int i = 0; i < TRIES; i++) {
        places[i].base = base;
        spell(&places[i]);
    }
    int last = one_in(4) ? 0 : TRIES - 1, chosen = 0;
    while (chosen < last && !grants(&places[chosen], wish))
        chosen++;
    return described(places[chosen]);
}

struct place pick_path(enum wish wish)
{
    return pick_from(AT_FDCWD, wish);
}

struct place pick_place(enum wish wish)
{
    int fd = pick_fd(DIRECTORY, ANY & ~ANONYMOUS);
    return pick_from(one_in(is(fd, DIRECTORY | PATH_ONLY) ? 3 : 20) ? fd : AT_FDCWD, wish);
}

struct place place_of_fd(int fd)
{
    struct place place = {.base = AT_FDCWD};
    sprintf(place.path, "/proc/self/fd/%d", fd);
    return described(place);
}
