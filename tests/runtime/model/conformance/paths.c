/* How a path is resolved, and the working directory. */
#include "runtime/model/conformance/harness.h"

TEST(an_empty_path_names_nothing)
{
    CHECK_FAILS(open("", O_RDONLY), ENOENT);
    CHECK_FAILS(mkdir("", 0755), ENOENT);
    CHECK_FAILS(chdir(""), ENOENT);
}

TEST(a_path_at_a_bad_address_is_refused)
{
    CHECK_FAILS(open(bad_address, O_RDONLY), EFAULT);
    CHECK_FAILS(unlink(bad_address), EFAULT);
}

TEST(repeated_slashes_and_dots_change_nothing)
{
    new_directory("d");
    new_file("d/f", "x");
    CHECK(holds(".//d/./././/f", "x") && holds("d/../d/f", "x"));
}

TEST(a_file_cannot_be_a_component)
{
    new_file("f", "");
    CHECK_FAILS(access("f/x", F_OK), ENOTDIR);
    CHECK_FAILS(access("f/.", F_OK), ENOTDIR);
    CHECK_FAILS(access("f/..", F_OK), ENOTDIR);
}

TEST(a_trailing_slash_needs_a_directory)
{
    new_file("f", "");
    CHECK_FAILS(open("f/", O_RDONLY), ENOTDIR);
    CHECK_FAILS(unlink("f/"), ENOTDIR);
    CHECK(mkdir("d/", 0755) == 0 && rmdir("d//") == 0);
}

TEST(a_trailing_slash_follows_a_link)
{
    new_directory("d");
    new_symlink("d", "l");
    CHECK(S_ISLNK(lstat_of("l").st_mode) && S_ISDIR(lstat_of("l/").st_mode));
}

TEST(dotdot_does_not_cancel_a_missing_component)
{
    new_file("f", "");
    CHECK_FAILS(access("missing/../f", F_OK), ENOENT);
}

TEST(dotdot_after_a_link_is_the_parent_of_its_target)
{
    new_directory("a");
    new_directory("a/b");
    new_symlink("a/b", "l");
    CHECK(lstat_of("l/..").st_ino == lstat_of("a").st_ino);
}

TEST(the_root_is_its_own_parent)
{
    CHECK(lstat_of("/../..").st_ino == lstat_of("/").st_ino);
}

TEST(a_relative_link_starts_from_its_directory)
{
    new_directory("d");
    new_file("f", "outer");
    new_file("d/f", "inner");
    new_symlink("f", "d/l");
    CHECK(holds("d/l", "inner"));
}

TEST(an_absolute_link_starts_from_the_root)
{
    new_directory("d");
    new_file("f", "x");
    new_symlink(absolute("f"), "d/l");
    CHECK(holds("d/l", "x"));
}

TEST(a_loop_of_links_is_refused)
{
    new_symlink("a", "b");
    new_symlink("b", "a");
    CHECK_FAILS(open("a", O_RDONLY), ELOOP);
    CHECK_FAILS(mkdir("a/d", 0755), ELOOP);
}

TEST(a_chain_of_more_than_forty_links_is_refused)
{
    char target[16], name[16];
    new_file("0", "x");
    for (int i = 1; i <= 41; i++) {
        sprintf(target, "%d", i - 1);
        sprintf(name, "%d", i);
        new_symlink(target, name);
    }
    CHECK(holds("20", "x"));
    CHECK_FAILS(open("41", O_RDONLY), ELOOP);
}

TEST(a_name_has_at_most_255_bytes)
{
    char name[NAME_MAX + 2] = "";
    memset(name, 'n', NAME_MAX);
    new_file(name, "");
    name[NAME_MAX] = 'n';
    CHECK_FAILS(creat(name, 0644), ENAMETOOLONG);
}

TEST(a_path_is_shorter_than_path_max)
{
    char path[PATH_MAX + 1] = ".";
    memset(path + 1, '/', PATH_MAX - 2);
    CHECK(access(path, F_OK) == 0);
    path[PATH_MAX - 1] = '/';
    CHECK_FAILS(access(path, F_OK), ENAMETOOLONG);
}

TEST(names_are_plain_bytes)
{
    new_file("\xff\n *", "odd");
    new_file("a", "small");
    new_file("A", "capital");
    CHECK(holds("\xff\n *", "odd") && holds("a", "small"));
}

TEST(a_missing_path_resolves_once_a_link_leads_there)
{
    CHECK_FAILS(access("l/f", F_OK), ENOENT);
    new_directory("d");
    new_file("d/f", "x");
    new_symlink("d", "l");
    CHECK(holds("l/f", "x"));
}

TEST(chdir_moves_relative_paths_and_getcwd)
{
    char path[PATH_MAX];
    new_directory("d");
    new_file("d/f", "x");
    new_symlink("d", "l");
    const char *expected = absolute("d");
    CHECK(chdir("l") == 0 && holds("f", "x"));
    CHECK(getcwd(path, sizeof path) && !strcmp(path, expected));
}

TEST(chdir_needs_a_directory)
{
    int fd = new_file("f", "");
    CHECK_FAILS(chdir("f"), ENOTDIR);
    CHECK_FAILS(fchdir(fd), ENOTDIR);
    CHECK_FAILS(chdir("missing"), ENOENT);
}

TEST(fchdir_returns_to_a_directory)
{
    int here = must_open(".", O_PATH);
    new_file("f", "x");
    CHECK(chdir("/") == 0 && fchdir(here) == 0 && holds("f", "x"));
}

TEST(getcwd_needs_room)
{
    char path[2];
    CHECK(!getcwd(path, sizeof path) && errno == ERANGE);
}

TEST(getcwd_follows_a_rename)
{
    new_directory("old");
    CHECK(chdir("old") == 0 && rename("../old", "../new") == 0);
    CHECK(strstr(absolute("f"), "/new/f"));
}

TEST(a_removed_working_directory_has_no_path)
{
    char path[PATH_MAX];
    new_directory("d");
    CHECK(chdir("d") == 0 && rmdir("../d") == 0);
    CHECK(!getcwd(path, sizeof path) && errno == ENOENT);
    CHECK_FAILS(creat("f", 0644), ENOENT);
}

TEST(a_relative_path_needs_a_directory_descriptor)
{
    CHECK_FAILS(openat(new_file("f", ""), "x", O_RDONLY), ENOTDIR);
    CHECK_FAILS(openat(CLOSED_FD, "f", O_RDONLY), EBADF);
}

TEST(an_absolute_path_ignores_the_descriptor)
{
    new_file("f", "x");
    CHECK(reads(openat(CLOSED_FD, absolute("f"), O_RDONLY), "x"));
}

TEST(a_directory_descriptor_follows_a_rename)
{
    new_directory("a");
    new_file("a/f", "x");
    int fd = must_open("a", O_RDONLY);
    CHECK(rename("a", "b") == 0 && reads(openat(fd, "f", O_RDONLY), "x"));
}

TEST(a_directory_descriptor_does_not_see_a_namesake)
{
    new_directory("d");
    int fd = must_open("d", O_RDONLY);
    CHECK(rmdir("d") == 0);
    new_directory("d");
    new_file("d/f", "");
    CHECK_FAILS(faccessat(fd, "f", F_OK, 0), ENOENT);
}

TEST(realpath_resolves_links_and_dots)
{
    char path[PATH_MAX];
    new_directory("d");
    new_file("d/f", "");
    new_symlink("d/../d", "l");
    CHECK(realpath("./l/f", path) && !strcmp(path, absolute("d/f")));
}
