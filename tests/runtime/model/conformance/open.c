/* The flags of open and openat2, and the devices that every system has. */
#include "runtime/model/conformance/harness.h"
#include <linux/openat2.h>
#include <sys/sysmacros.h>

static int open_resolving(int directory, const char *path, uint64_t resolve)
{
    struct open_how how = {.flags = O_RDONLY, .resolve = resolve};
    return syscall(SYS_openat2, directory, path, &how, sizeof how);
}

TEST(a_missing_file_is_not_made_unasked)
{
    CHECK_FAILS(open("f", O_WRONLY), ENOENT);
    CHECK_FAILS(open("missing/f", O_WRONLY | O_CREAT, 0644), ENOENT);
}

TEST(a_new_file_is_empty_and_ours)
{
    struct stat status = fstat_of(creat("f", 0640));
    CHECK(status.st_mode == (S_IFREG | 0640) && status.st_size == 0);
    CHECK(status.st_nlink == 1 && status.st_uid == geteuid());
}

TEST(umask_clears_bits_of_new_files)
{
    CHECK(umask(027) == 022);
    CHECK(fstat_of(creat("f", 0777)).st_mode == (S_IFREG | 0750));
    CHECK(mkdir("d", 0777) == 0 && lstat_of("d").st_mode == (S_IFDIR | 0750));
    CHECK(umask(07777) == 027 && umask(0) == 0777);
}

TEST(creat_flag_leaves_an_existing_file_alone)
{
    new_file("f", "x");
    int fd = open("f", O_RDWR | O_CREAT, 0600);
    CHECK(reads(fd, "x") && fstat_of(fd).st_mode == (S_IFREG | 0644));
}

TEST(excl_refuses_any_existing_name)
{
    new_file("f", "");
    new_symlink("missing", "l");
    CHECK_FAILS(open("f", O_WRONLY | O_CREAT | O_EXCL, 0644), EEXIST);
    CHECK_FAILS(open("l", O_WRONLY | O_CREAT | O_EXCL, 0644), EEXIST);
}

TEST(creating_through_a_dangling_link_makes_its_target)
{
    new_symlink("f", "l");
    put(creat("l", 0644), "x");
    CHECK(holds("f", "x") && links_to("l", "f"));
}

TEST(trunc_empties_the_file_for_every_descriptor)
{
    int fd = new_file("f", "text");
    must_open("f", O_WRONLY | O_TRUNC);
    CHECK(fstat_of(fd).st_size == 0 && reads(fd, ""));
}

TEST(the_access_mode_limits_io)
{
    new_file("f", "x");
    CHECK_FAILS(write(must_open("f", O_RDONLY), "y", 1), EBADF);
    CHECK_FAILS(read_byte(must_open("f", O_WRONLY)), EBADF);
}

TEST(a_directory_cannot_be_opened_for_writing)
{
    CHECK_FAILS(open(".", O_WRONLY), EISDIR);
    CHECK_FAILS(open(".", O_RDWR), EISDIR);
    CHECK_FAILS(creat("new/", 0644), EISDIR);
}

TEST(directory_flag_refuses_a_file)
{
    new_file("f", "");
    CHECK_FAILS(open("f", O_RDONLY | O_DIRECTORY), ENOTDIR);
}

TEST(nofollow_refuses_a_link_that_was_followed_before)
{
    new_file("f", "x");
    new_symlink("f", "l");
    CHECK(holds("l", "x"));
    CHECK_FAILS(open("l", O_RDONLY | O_NOFOLLOW), ELOOP);
}

TEST(nofollow_applies_to_the_last_component_only)
{
    new_file("f", "x");
    new_symlink(".", "l");
    CHECK(reads(must_open("l/f", O_RDONLY | O_NOFOLLOW), "x"));
}

TEST(each_open_has_its_own_offset)
{
    int first = new_file("f", "text"), second = must_open("f", O_RDONLY);
    CHECK(reads(first, "text") && reads(second, "text"));
}

TEST(tmpfile_has_no_name_until_it_is_linked)
{
    char path[32];
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);
    if (fd < 0 && errno == EOPNOTSUPP)
        return;
    put(fd, "x");
    CHECK(fstat_of(fd).st_nlink == 0);
    sprintf(path, "/proc/self/fd/%d", fd);
    CHECK(linkat(AT_FDCWD, path, AT_FDCWD, "f", AT_SYMLINK_FOLLOW) == 0);
    CHECK(holds("f", "x") && fstat_of(fd).st_nlink == 1);
}

TEST(tmpfile_must_be_writable)
{
    CHECK_FAILS(open(".", O_TMPFILE | O_RDONLY, 0600), EINVAL);
}

TEST(mkstemp_makes_distinct_private_files)
{
    char first[] = "tXXXXXX", second[] = "tXXXXXX";
    CHECK(fstat_of(mkstemp(first)).st_mode == (S_IFREG | 0600));
    CHECK(mkstemp(second) >= 0 && strcmp(first, second));
}

TEST(openat2_can_refuse_links)
{
    new_file("f", "x");
    new_symlink(".", "l");
    CHECK(reads(open_resolving(AT_FDCWD, "l/f", 0), "x"));
    CHECK_FAILS(open_resolving(AT_FDCWD, "l/f", RESOLVE_NO_SYMLINKS), ELOOP);
}

TEST(openat2_can_stay_beneath_a_directory)
{
    new_file("f", "x");
    CHECK(reads(open_resolving(AT_FDCWD, "f", RESOLVE_BENEATH), "x"));
    CHECK_FAILS(open_resolving(AT_FDCWD, "..", RESOLVE_BENEATH), EXDEV);
    CHECK_FAILS(open_resolving(AT_FDCWD, absolute("f"), RESOLVE_BENEATH), EXDEV);
}

TEST(openat2_can_treat_a_directory_as_the_root)
{
    new_file("f", "x");
    new_symlink("/f", "l");
    CHECK(reads(open_resolving(must_open(".", O_PATH), "/l", RESOLVE_IN_ROOT), "x"));
}

TEST(openat2_checks_its_arguments)
{
    struct open_how how = {.flags = O_RDONLY, .mode = 0644};
    CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, ".", &how, sizeof how), EINVAL);
    CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, ".", &how, 8), EINVAL);
    CHECK_FAILS(open_resolving(AT_FDCWD, ".", 1ULL << 60), EINVAL);
}

TEST(dev_null_takes_all_and_gives_nothing)
{
    int fd = must_open("/dev/null", O_RDWR);
    put(fd, "text");
    CHECK(reads(fd, "") && lseek(fd, 9, SEEK_SET) == 0);
    CHECK(S_ISCHR(fstat_of(fd).st_mode) && fstat_of(fd).st_rdev == makedev(1, 3));
}

TEST(dev_zero_gives_zeros)
{
    long value = -1;
    CHECK(read(must_open("/dev/zero", O_RDONLY), &value, sizeof value) == sizeof value &&
          value == 0);
}

TEST(dev_full_has_no_space)
{
    CHECK_FAILS(write(must_open("/dev/full", O_WRONLY), "x", 1), ENOSPC);
}

TEST(dev_urandom_does_not_repeat)
{
    char first[32], second[32];
    int fd = must_open("/dev/urandom", O_RDONLY);
    CHECK(read(fd, first, 32) == 32 && read(fd, second, 32) == 32 && memcmp(first, second, 32));
}
