/* What mode bits and ownership forbid. A test that needs two users runs only as root. */
#include "runtime/model/conformance/harness.h"
#include <sys/fsuid.h>

static int own_file(mode_t mode)
{
    drop_privileges();
    int fd = new_file("f", "x");
    CHECK(fchmod(fd, mode) == 0);
    return fd;
}

/* Makes "d/f". The test restores the mode of "d", so that its owner can remove it. */
static void own_directory(mode_t mode)
{
    drop_privileges();
    new_directory("d");
    new_file("d/f", "x");
    CHECK(chmod("d", mode) == 0);
}

static bool foreign_file(mode_t mode, gid_t group)
{
    if (geteuid() != 0)
        return false;
    int fd = new_file("f", "x");
    CHECK(fchown(fd, 12, group) == 0 && fchmod(fd, mode) == 0);
    drop_privileges();
    return true;
}

TEST(mode_zero_refuses_every_open)
{
    own_file(0);
    CHECK_FAILS(open("f", O_RDONLY), EACCES);
    CHECK_FAILS(open("f", O_WRONLY), EACCES);
    CHECK(open("f", O_PATH) >= 0 && lstat_of("f").st_size == 1);
}

TEST(a_read_only_file_cannot_be_changed)
{
    own_file(0400);
    CHECK_FAILS(open("f", O_RDWR), EACCES);
    CHECK_FAILS(open("f", O_RDONLY | O_TRUNC), EACCES);
    CHECK_FAILS(truncate("f", 0), EACCES);
    CHECK(holds("f", "x"));
}

TEST(a_write_only_file_cannot_be_read)
{
    own_file(0200);
    CHECK_FAILS(open("f", O_RDONLY), EACCES);
    CHECK(open("f", O_WRONLY) >= 0);
}

TEST(the_owner_gets_only_the_owner_bits)
{
    own_file(0077);
    CHECK_FAILS(open("f", O_RDONLY), EACCES);
}

TEST(an_open_descriptor_outlives_its_permission)
{
    int fd = own_file(0);
    CHECK(reads(fd, "x") && ftruncate(fd, 0) == 0);
    put(fd, "y");
}

TEST(the_creating_open_may_write_a_read_only_file)
{
    drop_privileges();
    put(open("f", O_WRONLY | O_CREAT, 0444), "x");
    CHECK_FAILS(open("f", O_WRONLY | O_CREAT, 0444), EACCES);
}

TEST(removing_needs_no_permission_on_the_file)
{
    own_file(0);
    CHECK(rename("f", "g") == 0 && unlink("g") == 0);
}

TEST(a_read_only_directory_keeps_its_names)
{
    own_directory(0500);
    CHECK_FAILS(creat("d/g", 0644), EACCES);
    CHECK_FAILS(mkdir("d/g", 0755), EACCES);
    CHECK_FAILS(symlink("f", "d/g"), EACCES);
    CHECK_FAILS(unlink("d/f"), EACCES);
    CHECK_FAILS(rename("d/f", "g"), EACCES);
    CHECK(open("d/f", O_RDWR) >= 0 && chmod("d", 0700) == 0);
}

TEST(lookup_needs_search_permission)
{
    own_directory(0600);
    CHECK_FAILS(open("d/f", O_RDONLY), EACCES);
    CHECK_FAILS(open("d/missing", O_RDONLY), EACCES);
    CHECK_FAILS(chdir("d"), EACCES);
    CHECK(open("d", O_RDONLY) >= 0 && chmod("d", 0700) == 0);
}

TEST(listing_needs_read_permission)
{
    own_directory(0100);
    CHECK_FAILS(open("d", O_RDONLY), EACCES);
    CHECK(holds("d/f", "x") && chmod("d", 0700) == 0);
}

TEST(eaccess_uses_the_effective_user)
{
    own_file(0500);
    CHECK(faccessat(AT_FDCWD, "f", R_OK | X_OK, AT_EACCESS) == 0);
    CHECK_FAILS(faccessat(AT_FDCWD, "f", W_OK, AT_EACCESS), EACCES);
}

TEST(access_uses_the_real_user)
{
    own_file(0);
    CHECK((access("f", R_OK | W_OK) == 0) == (getuid() == 0));
    CHECK_FAILS(access("f", 8), EINVAL);
}

TEST(even_root_needs_an_execute_bit)
{
    new_file("f", "");
    CHECK_FAILS(access("f", X_OK), EACCES);
    CHECK(chmod("f", 0744) == 0 && access("f", X_OK) == 0);
}

TEST(a_new_file_belongs_to_the_effective_user)
{
    struct stat status = fstat_of(own_file(0600));
    CHECK(status.st_uid == geteuid() && status.st_gid == getegid());
}

TEST(a_user_cannot_give_a_file_away)
{
    own_file(0600);
    CHECK_FAILS(chown("f", 12, -1), EPERM);
    CHECK_FAILS(chown("f", -1, 4321), EPERM);
}

TEST(a_write_by_a_user_clears_the_setuid_bit)
{
    int fd = own_file(04755);
    put(fd, "y");
    CHECK(fstat_of(fd).st_mode == (S_IFREG | 0755));
}

TEST(only_the_owner_sets_mode_and_times)
{
    if (!foreign_file(0666, 34))
        return;
    CHECK_FAILS(chmod("f", 0600), EPERM);
    CHECK_FAILS(utimes("f", (struct timeval[]){{1, 0}, {1, 0}}), EPERM);
    CHECK_FAILS(open("f", O_RDONLY | O_NOATIME), EPERM);
    CHECK(utimes("f", NULL) == 0);
}

TEST(a_member_gets_the_group_bits)
{
    if (!foreign_file(0046, NOBODY))
        return;
    CHECK(holds("f", "x"));
    CHECK_FAILS(open("f", O_WRONLY), EACCES);
}

TEST(a_stranger_gets_the_other_bits)
{
    if (!foreign_file(0664, 4321))
        return;
    CHECK(holds("f", "x"));
    CHECK_FAILS(open("f", O_WRONLY), EACCES);
}

TEST(a_sticky_directory_protects_the_files_of_others)
{
    if (geteuid() != 0)
        return;
    CHECK(mkdir("d", 0) == 0 && chmod("d", 01777) == 0);
    new_file("d/theirs", "");
    drop_privileges();
    new_file("d/ours", "");
    CHECK_FAILS(unlink("d/theirs"), EPERM);
    CHECK_FAILS(rename("d/ours", "d/theirs"), EPERM);
    CHECK(unlink("d/ours") == 0);
}

TEST(privileges_come_back_with_the_effective_user)
{
    if (geteuid() != 0)
        return;
    own_file(0);
    CHECK_FAILS(open("f", O_RDONLY), EACCES);
    CHECK(seteuid(0) == 0 && holds("f", "x"));
}

TEST(the_file_system_user_decides_access)
{
    if (geteuid() != 0)
        return;
    CHECK(fchmod(new_file("f", "x"), 0600) == 0 && setfsuid(NOBODY) == 0);
    int fd = open("f", O_RDONLY);
    CHECK(setfsuid(0) == NOBODY && fd == -1 && errno == EACCES);
    CHECK(holds("f", "x"));
}
