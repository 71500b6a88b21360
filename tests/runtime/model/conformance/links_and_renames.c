/* Hard links, symbolic links, unlink and rename. */
#include "runtime/model/conformance/harness.h"

static int rename_with(const char *from, const char *to, unsigned flags)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
}

TEST(two_names_share_one_file)
{
    int fd = new_file("a", "");
    CHECK(link("a", "b") == 0 && lstat_of("a").st_ino == lstat_of("b").st_ino);
    put(fd, "x");
    CHECK(holds("b", "x") && chmod("b", 0600) == 0 && (lstat_of("a").st_mode & 0777) == 0600);
}

TEST(the_link_count_follows_the_names)
{
    int fd = new_file("a", "");
    CHECK(link("a", "b") == 0 && lstat_of("a").st_nlink == 2 && lstat_of("b").st_nlink == 2);
    CHECK(unlink("a") == 0 && fstat_of(fd).st_nlink == 1);
    CHECK(unlink("b") == 0 && fstat_of(fd).st_nlink == 0);
}

TEST(link_needs_a_file_and_a_free_name)
{
    new_file("a", "");
    new_file("b", "");
    new_directory("d");
    CHECK_FAILS(link("a", "b"), EEXIST);
    CHECK_FAILS(link("missing", "c"), ENOENT);
    CHECK_FAILS(link("d", "c"), EPERM);
}

TEST(link_follows_a_symlink_only_if_asked)
{
    new_file("f", "");
    new_symlink("f", "l");
    CHECK(link("l", "a") == 0 && links_to("a", "f"));
    CHECK(linkat(AT_FDCWD, "l", AT_FDCWD, "b", AT_SYMLINK_FOLLOW) == 0);
    CHECK(lstat_of("b").st_ino == lstat_of("f").st_ino);
}

TEST(an_unlinked_file_lives_while_open)
{
    int fd = new_file("f", "old");
    CHECK(unlink("f") == 0);
    CHECK_FAILS(unlink("f"), ENOENT);
    CHECK(fstat_of(new_file("f", "new")).st_ino != fstat_of(fd).st_ino);
    CHECK(reads(fd, "old"));
    put(fd, "er");
    CHECK(fstat_of(fd).st_size == 5 && holds("f", "new"));
}

TEST(unlink_removes_a_symlink_and_not_its_target)
{
    new_file("f", "x");
    new_symlink("f", "l");
    CHECK(unlink("l") == 0 && holds("f", "x"));
}

TEST(a_symlink_keeps_its_text)
{
    new_symlink("a//b/../c", "l");
    CHECK(links_to("l", "a//b/../c"));
    CHECK(lstat_of("l").st_size == 9 && lstat_of("l").st_mode == (S_IFLNK | 0777));
    CHECK_FAILS(access("l", F_OK), ENOENT);
}

TEST(symlink_needs_a_text_and_a_free_name)
{
    new_file("f", "");
    CHECK_FAILS(symlink("x", "f"), EEXIST);
    CHECK_FAILS(symlink("", "l"), ENOENT);
}

TEST(readlink_cuts_and_does_not_terminate)
{
    char buffer[] = "......";
    new_symlink("abcd", "l");
    CHECK(readlink("l", buffer, 2) == 2 && !strcmp(buffer, "ab...."));
    CHECK(readlink("l", buffer, 6) == 4 && !strcmp(buffer, "abcd.."));
}

TEST(readlink_needs_a_symlink)
{
    char buffer[8];
    CHECK_FAILS(readlink(".", buffer, sizeof buffer), EINVAL);
    CHECK_FAILS(readlink("missing", buffer, sizeof buffer), ENOENT);
}

TEST(rename_keeps_the_inode)
{
    int fd = new_file("a", "x");
    new_directory("d");
    CHECK(rename("a", "d/b") == 0 && lstat_of("d/b").st_ino == fstat_of(fd).st_ino);
    CHECK_FAILS(access("a", F_OK), ENOENT);
}

TEST(rename_replaces_a_file_that_stays_open)
{
    new_file("a", "new");
    int old = new_file("b", "old");
    CHECK(rename("a", "b") == 0 && holds("b", "new"));
    CHECK(reads(old, "old") && fstat_of(old).st_nlink == 0);
}

TEST(rename_between_names_of_one_file_does_nothing)
{
    new_file("a", "x");
    CHECK(link("a", "b") == 0 && rename("a", "b") == 0 && rename("a", "a") == 0);
    CHECK(holds("a", "x") && holds("b", "x"));
}

TEST(rename_acts_on_symlinks_themselves)
{
    new_file("f", "x");
    new_symlink("f", "l");
    CHECK(rename("l", "m") == 0 && links_to("m", "f"));
    new_file("g", "y");
    CHECK(rename("g", "m") == 0 && holds("f", "x") && holds("m", "y"));
}

TEST(a_renamed_directory_takes_its_tree_along)
{
    new_directory("a");
    new_directory("a/sub");
    new_file("a/sub/f", "x");
    new_directory("b");
    CHECK(rename("a", "b/c") == 0 && holds("b/c/sub/f", "x"));
    CHECK(lstat_of("b/c/..").st_ino == lstat_of("b").st_ino);
    CHECK_FAILS(access("a/sub/f", F_OK), ENOENT);
}

TEST(a_directory_replaces_only_an_empty_one)
{
    new_directory("a");
    new_directory("b");
    new_file("b/f", "x");
    CHECK(rename("a", "b") == -1 && (errno == ENOTEMPTY || errno == EEXIST));
    CHECK(rename("b", "a") == 0 && holds("a/f", "x"));
}

TEST(rename_does_not_mix_files_and_directories)
{
    new_file("f", "");
    new_directory("d");
    CHECK_FAILS(rename("f", "d"), EISDIR);
    CHECK_FAILS(rename("d", "f"), ENOTDIR);
    CHECK_FAILS(rename("f", "new/"), ENOTDIR);
}

TEST(a_directory_cannot_move_into_itself)
{
    new_directory("a");
    new_directory("a/b");
    CHECK_FAILS(rename("a", "a/b/c"), EINVAL);
    CHECK_FAILS(rename("a/.", "c"), EBUSY);
}

TEST(rename_needs_the_source_and_the_new_parent)
{
    new_file("f", "");
    CHECK_FAILS(rename("missing", "g"), ENOENT);
    CHECK_FAILS(rename("f", "missing/g"), ENOENT);
}

TEST(noreplace_keeps_an_existing_name)
{
    new_file("a", "1");
    new_file("b", "2");
    CHECK_FAILS(rename_with("a", "b", RENAME_NOREPLACE), EEXIST);
    CHECK(rename_with("a", "c", RENAME_NOREPLACE) == 0 && holds("b", "2") && holds("c", "1"));
}

TEST(exchange_swaps_two_names)
{
    new_file("a", "1");
    new_directory("b");
    CHECK(rename_with("a", "b", RENAME_EXCHANGE) == 0);
    CHECK(holds("b", "1") && S_ISDIR(lstat_of("a").st_mode));
    CHECK_FAILS(rename_with("a", "missing", RENAME_EXCHANGE), ENOENT);
    CHECK_FAILS(rename_with("a", "b", RENAME_EXCHANGE | RENAME_NOREPLACE), EINVAL);
}
