/* Making, listing and removing directories. */
#include "runtime/model/conformance/harness.h"

static DIR *open_listing(const char *path)
{
    DIR *listing = opendir(path);
    CHECK(listing);
    return listing;
}

/* An entry with inode 0 means that the name is not listed. */
static struct dirent entry_of(const char *path, const char *name)
{
    struct dirent found = {0};
    DIR *listing = open_listing(path);
    for (struct dirent *entry; (entry = readdir(listing));)
        if (!strcmp(entry->d_name, name))
            found = (struct dirent){.d_ino = entry->d_ino, .d_type = entry->d_type};
    closedir(listing);
    return found;
}

static int count_rest(DIR *listing)
{
    int count = 0;
    while (readdir(listing))
        count++;
    return count;
}

static void make_numbered_files(int count)
{
    char name[32];
    for (int i = 0; i < count; i++) {
        sprintf(name, "%d", i);
        close(new_file(name, ""));
    }
}

TEST(mkdir_refuses_any_existing_name)
{
    new_file("f", "");
    new_symlink("missing", "l");
    CHECK_FAILS(mkdir("f", 0755), EEXIST);
    CHECK_FAILS(mkdir("l", 0755), EEXIST);
    CHECK_FAILS(mkdir(".", 0755), EEXIST);
}

TEST(mkdir_needs_the_parent)
{
    CHECK_FAILS(mkdir("a/b", 0755), ENOENT);
}

TEST(mkdirat_and_unlinkat_use_the_descriptor)
{
    new_directory("a");
    int fd = must_open("a", O_RDONLY);
    CHECK(mkdirat(fd, "b", 0700) == 0 && lstat_of("a/b").st_mode == (S_IFDIR | 0700));
    CHECK_FAILS(unlinkat(fd, "b", 0), EISDIR);
    CHECK_FAILS(unlinkat(fd, "b", 1), EINVAL);
    CHECK(unlinkat(fd, "b", AT_REMOVEDIR) == 0);
    CHECK_FAILS(access("a/b", F_OK), ENOENT);
}

TEST(rmdir_needs_an_empty_directory)
{
    new_directory("d");
    new_file("d/f", "");
    CHECK_FAILS(rmdir("d"), ENOTEMPTY);
    CHECK(unlink("d/f") == 0 && rmdir("d") == 0);
    CHECK_FAILS(rmdir("d"), ENOENT);
}

TEST(rmdir_refuses_files_and_links)
{
    new_file("f", "");
    new_directory("d");
    new_symlink("d", "l");
    CHECK_FAILS(rmdir("f"), ENOTDIR);
    CHECK_FAILS(rmdir("l"), ENOTDIR);
}

TEST(rmdir_refuses_dot_and_dotdot)
{
    new_directory("d");
    CHECK_FAILS(rmdir("d/."), EINVAL);
    CHECK_FAILS(rmdir("d/.."), ENOTEMPTY);
}

TEST(each_subdirectory_adds_a_link)
{
    if (lstat_of(".").st_nlink == 1)
        return; /* This file system does not count them. */
    new_directory("a");
    new_directory("b");
    new_file("f", "");
    CHECK(lstat_of(".").st_nlink == 4 && lstat_of("a").st_nlink == 2);
    CHECK(rename("b", "a/b") == 0 && lstat_of(".").st_nlink == 3 && lstat_of("a").st_nlink == 3);
    CHECK(rmdir("a/b") == 0 && lstat_of("a").st_nlink == 2);
}

TEST(a_removed_directory_has_no_links_and_takes_no_names)
{
    new_directory("d");
    int fd = must_open("d", O_RDONLY);
    CHECK(rmdir("d") == 0 && fstat_of(fd).st_nlink == 0);
    CHECK_FAILS(mkdirat(fd, "x", 0755), ENOENT);
}

TEST(a_directory_cannot_be_read_as_a_file)
{
    CHECK_FAILS(read_byte(must_open(".", O_RDONLY)), EISDIR);
}

TEST(a_directory_can_be_synced)
{
    CHECK(fsync(must_open(".", O_RDONLY)) == 0);
}

TEST(a_new_directory_lists_dot_and_dotdot)
{
    new_directory("d");
    CHECK(count_rest(open_listing("d")) == 2);
    CHECK(entry_of("d", ".").d_ino == lstat_of("d").st_ino);
    CHECK(entry_of("d", "..").d_ino == lstat_of(".").st_ino);
}

TEST(a_new_listing_shows_changes)
{
    CHECK(!entry_of(".", "f").d_ino);
    new_file("f", "");
    CHECK(entry_of(".", "f").d_ino == lstat_of("f").st_ino);
    CHECK(rename("f", "g") == 0 && !entry_of(".", "f").d_ino && entry_of(".", "g").d_ino);
    CHECK(unlink("g") == 0 && !entry_of(".", "g").d_ino);
}

TEST(a_listing_gives_types)
{
    new_file("f", "");
    new_directory("d");
    new_symlink("d", "l");
    CHECK(mkfifo("p", 0644) == 0);
    if (entry_of(".", "f").d_type == DT_UNKNOWN)
        return;
    CHECK(entry_of(".", "f").d_type == DT_REG && entry_of(".", "d").d_type == DT_DIR);
    CHECK(entry_of(".", "l").d_type == DT_LNK && entry_of(".", "p").d_type == DT_FIFO);
}

TEST(every_listed_name_can_be_looked_up)
{
    make_numbered_files(10);
    DIR *listing = open_listing(".");
    for (struct dirent *entry; (entry = readdir(listing));)
        CHECK(lstat_of(entry->d_name).st_ino == entry->d_ino);
}

TEST(a_long_listing_has_each_name_once)
{
    int seen[200] = {0};
    make_numbered_files(COUNT(seen));
    DIR *listing = open_listing(".");
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            seen[atoi(entry->d_name)]++;
    for (int i = 0; i < COUNT(seen); i++)
        CHECK(seen[i] == 1);
}

TEST(removing_listed_names_skips_no_others)
{
    _Alignas(struct dirent64) char buffer[128];
    make_numbered_files(50);
    int fd = must_open(".", O_RDONLY);
    for (ssize_t size; (size = getdents64(fd, buffer, sizeof buffer)) > 0;) {
        for (char *next = buffer; next < buffer + size;) {
            struct dirent64 *entry = (struct dirent64 *)next;
            CHECK(entry->d_name[0] == '.' || unlink(entry->d_name) == 0);
            next += entry->d_reclen;
        }
    }
    CHECK(count_rest(open_listing(".")) == 2);
}

TEST(rewinddir_starts_a_fresh_listing)
{
    DIR *listing = open_listing(".");
    CHECK(count_rest(listing) == 2);
    new_file("f", "");
    rewinddir(listing);
    CHECK(count_rest(listing) == 3);
}

TEST(seekdir_returns_to_a_told_position)
{
    char name[NAME_MAX + 1];
    make_numbered_files(8);
    DIR *listing = open_listing(".");
    for (int i = 0; i < 4; i++)
        CHECK(readdir(listing));
    long position = telldir(listing);
    struct dirent *entry = readdir(listing);
    CHECK(entry);
    strcpy(name, entry->d_name);
    CHECK(count_rest(listing) == 5);
    seekdir(listing, position);
    CHECK((entry = readdir(listing)) && !strcmp(entry->d_name, name));
}

TEST(getdents_needs_a_directory_and_room)
{
    char buffer[256];
    CHECK_FAILS(getdents64(new_file("f", ""), buffer, sizeof buffer), ENOTDIR);
    CHECK_FAILS(getdents64(must_open(".", O_RDONLY), buffer, 8), EINVAL);
}

TEST(getdents_of_a_removed_directory_fails)
{
    char buffer[256];
    new_directory("d");
    int fd = must_open("d", O_RDONLY);
    CHECK(rmdir("d") == 0);
    CHECK_FAILS(getdents64(fd, buffer, sizeof buffer), ENOENT);
}
