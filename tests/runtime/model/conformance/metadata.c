/* Modes, owners, timestamps and extended attributes, and the calls that show them. */
#include "runtime/model/conformance/harness.h"
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <utime.h>

static const struct timespec long_ago[2] = {{1000, 111}, {2000, 222}};

static void backdate(const char *path)
{
    CHECK(utimensat(AT_FDCWD, path, long_ago, 0) == 0);
}

static bool was_modified(const char *path)
{
    return lstat_of(path).st_mtime > long_ago[1].tv_sec;
}

/* Makes the file "f" with user.a=one. Before Linux 6.6, tmpfs has no such attributes. */
static bool new_file_with_attribute(void)
{
    new_file("f", "");
    if (setxattr("f", "user.a", "one", 3, 0) == 0)
        return true;
    CHECK(errno == EOPNOTSUPP);
    return false;
}

TEST(chmod_sets_all_the_mode_bits)
{
    int fd = new_file("f", "");
    CHECK(chmod("f", 05751) == 0 && fstat_of(fd).st_mode == (S_IFREG | 05751));
    CHECK(fchmod(fd, 0666) == 0 && close(fd) == 0 && lstat_of("f").st_mode == (S_IFREG | 0666));
    CHECK_FAILS(chmod("missing", 0600), ENOENT);
}

TEST(chmod_follows_a_link)
{
    new_file("f", "");
    new_symlink("f", "l");
    CHECK(chmod("l", 0600) == 0 && lstat_of("f").st_mode == (S_IFREG | 0600));
    CHECK(lstat_of("l").st_mode == (S_IFLNK | 0777));
}

TEST(only_root_gives_a_file_away)
{
    int fd = new_file("f", "");
    if (geteuid() != 0) {
        CHECK_FAILS(chown("f", 12, 34), EPERM);
        return;
    }
    CHECK(chown("f", 12, 34) == 0 && fstat_of(fd).st_uid == 12 && fstat_of(fd).st_gid == 34);
    CHECK(fchown(fd, -1, 56) == 0 && lstat_of("f").st_uid == 12 && lstat_of("f").st_gid == 56);
}

TEST(lchown_acts_on_a_dangling_link)
{
    new_symlink("missing", "l");
    CHECK(lchown("l", geteuid(), getegid()) == 0);
    CHECK_FAILS(chown("l", geteuid(), getegid()), ENOENT);
}

TEST(chown_clears_the_setuid_bit)
{
    int fd = new_file("f", "");
    CHECK(fchmod(fd, 04755) == 0 && fchown(fd, geteuid(), getegid()) == 0);
    CHECK(fstat_of(fd).st_mode == (S_IFREG | 0755));
}

TEST(a_setgid_directory_hands_down_its_group)
{
    gid_t group = geteuid() == 0 ? 34 : getegid();
    CHECK(chown(".", -1, group) == 0 && chmod(".", 02755) == 0);
    new_directory("d");
    CHECK(fstat_of(new_file("f", "")).st_gid == group && lstat_of("d").st_mode & S_ISGID);
}

TEST(utimensat_keeps_nanoseconds)
{
    new_file("f", "");
    backdate("f");
    CHECK(nanoseconds(lstat_of("f").st_atim) == nanoseconds(long_ago[0]));
    CHECK(nanoseconds(lstat_of("f").st_mtim) == nanoseconds(long_ago[1]));
    CHECK(lstat_of("f").st_ctime > 2000);
}

TEST(futimens_can_omit_a_time_or_use_the_clock)
{
    int fd = new_file("f", "");
    backdate("f");
    CHECK(futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {0, UTIME_NOW}}) == 0);
    CHECK(fstat_of(fd).st_atime == 1000 && was_modified("f"));
    CHECK(futimens(fd, NULL) == 0 && fstat_of(fd).st_atime > 1000);
    CHECK_FAILS(futimens(fd, (struct timespec[]){{0, 1000000000}, {0, 0}}), EINVAL);
}

TEST(utimensat_can_act_on_a_link)
{
    new_file("f", "");
    new_symlink("f", "l");
    CHECK(utimensat(AT_FDCWD, "l", long_ago, AT_SYMLINK_NOFOLLOW) == 0);
    CHECK(!was_modified("l") && was_modified("f"));
    CHECK(unlink("f") == 0 && utimensat(AT_FDCWD, "l", NULL, AT_SYMLINK_NOFOLLOW) == 0);
}

TEST(the_older_calls_set_times_too)
{
    new_file("f", "");
    CHECK(syscall(SYS_utimes, "f", (struct timeval[]){{1, 2}, {3, 4}}) == 0);
    CHECK(nanoseconds(lstat_of("f").st_mtim) == 3000004000);
    CHECK(syscall(SYS_utime, "f", &(struct utimbuf){5, 6}) == 0);
    CHECK(lstat_of("f").st_atime == 5 && lstat_of("f").st_mtime == 6);
}

TEST(a_new_file_has_the_time_of_the_clock)
{
    int64_t before = now(CLOCK_REALTIME_COARSE);
    int64_t made = nanoseconds(fstat_of(new_file("f", "")).st_mtim);
    CHECK(before <= made && made <= now(CLOCK_REALTIME));
}

TEST(changing_the_contents_sets_mtime)
{
    int fd = new_file("f", "");
    backdate("f");
    put(fd, "text");
    CHECK(was_modified("f"));
    backdate("f");
    CHECK(ftruncate(fd, 1) == 0 && was_modified("f"));
    backdate("f");
    CHECK(creat("f", 0644) >= 0 && was_modified("f"));
}

TEST(other_calls_leave_mtime_alone)
{
    int fd = new_file("f", "x");
    backdate("f");
    CHECK(reads(fd, "x") && write(fd, "", 0) == 0 && chmod("f", 0600) == 0);
    CHECK(link("f", "g") == 0 && rename("f", "h") == 0 && !was_modified("h"));
}

TEST(changing_names_sets_the_mtime_of_the_directory)
{
    backdate(".");
    int fd = new_file("f", "");
    CHECK(was_modified("."));
    backdate(".");
    put(fd, "x");
    CHECK(!was_modified("."));
    CHECK(rename("f", "g") == 0 && was_modified("."));
    backdate(".");
    CHECK(unlink("g") == 0 && was_modified("."));
}

TEST(chmod_sets_ctime)
{
    int fd = new_file("f", "");
    int64_t before = nanoseconds(fstat_of(fd).st_ctim);
    while (now(CLOCK_REALTIME_COARSE) <= before)
        sleep_ms(2);
    CHECK(fchmod(fd, 0600) == 0 && nanoseconds(fstat_of(fd).st_ctim) > before);
}

TEST(statx_agrees_with_stat)
{
    struct statx extended;
    struct stat plain = fstat_of(new_file("f", "text"));
    CHECK(statx(AT_FDCWD, "f", 0, STATX_BASIC_STATS, &extended) == 0 &&
          extended.stx_mask & STATX_SIZE);
    CHECK(extended.stx_size == 4 && extended.stx_ino == plain.st_ino);
    CHECK(extended.stx_mode == plain.st_mode && extended.stx_uid == plain.st_uid);
    CHECK(extended.stx_nlink == 1 && extended.stx_mtime.tv_nsec == plain.st_mtim.tv_nsec);
}

TEST(statx_obeys_its_flags)
{
    struct statx status;
    int fd = new_file("f", "");
    new_symlink("f", "l");
    CHECK(statx(AT_FDCWD, "l", AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) == 0 &&
          S_ISLNK(status.stx_mode));
    CHECK(statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &status) == 0 && S_ISREG(status.stx_mode));
    CHECK_FAILS(statx(fd, "", 0, STATX_TYPE, &status), ENOENT);
    CHECK_FAILS(statx(AT_FDCWD, "f", 0, STATX__RESERVED, &status), EINVAL);
}

TEST(stat_checks_its_arguments)
{
    struct stat status;
    CHECK_FAILS(fstatat(AT_FDCWD, ".", &status, 1), EINVAL);
    CHECK_FAILS(stat(".", bad_address), EFAULT);
}

TEST(files_of_one_directory_share_a_device)
{
    struct stat a = fstat_of(new_file("a", "")), b = fstat_of(new_file("b", ""));
    CHECK(a.st_dev == b.st_dev && a.st_ino != b.st_ino && a.st_blksize >= 512);
}

TEST(statfs_describes_the_file_system)
{
    struct statfs by_path, by_fd;
    struct statvfs portable;
    CHECK(statfs(".", &by_path) == 0 && fstatfs(new_file("f", ""), &by_fd) == 0);
    CHECK(by_path.f_type == by_fd.f_type && by_path.f_bsize > 0 &&
          by_path.f_bfree <= by_path.f_blocks);
    CHECK(statvfs(".", &portable) == 0 && portable.f_namemax == 255 &&
          !(portable.f_flag & ST_RDONLY));
    CHECK_FAILS(statfs("missing", &by_path), ENOENT);
}

TEST(mknod_makes_plain_files_and_sockets)
{
    CHECK(mknod("f", 0600, 0) == 0 && lstat_of("f").st_mode == (S_IFREG | 0600));
    CHECK(mknod("s", S_IFSOCK | 0600, 0) == 0 && S_ISSOCK(lstat_of("s").st_mode));
    CHECK_FAILS(mknod("f", S_IFREG | 0600, 0), EEXIST);
}

TEST(an_attribute_is_read_back)
{
    char value[8] = "";
    if (!new_file_with_attribute())
        return;
    CHECK(getxattr("f", "user.a", NULL, 0) == 3);
    CHECK_FAILS(getxattr("f", "user.a", value, 2), ERANGE);
    CHECK_FAILS(getxattr("f", "user.b", value, sizeof value), ENODATA);
    CHECK(rename("f", "g") == 0);
    CHECK(fgetxattr(must_open("g", O_RDONLY), "user.a", value, sizeof value) == 3 &&
          !strcmp(value, "one"));
}

TEST(setxattr_obeys_create_and_replace)
{
    if (!new_file_with_attribute())
        return;
    CHECK_FAILS(setxattr("f", "user.a", "x", 1, XATTR_CREATE), EEXIST);
    CHECK_FAILS(setxattr("f", "user.b", "x", 1, XATTR_REPLACE), ENODATA);
    CHECK(setxattr("f", "user.a", "", 0, XATTR_REPLACE) == 0 &&
          getxattr("f", "user.a", NULL, 0) == 0);
    CHECK_FAILS(setxattr("f", "unknown.a", "x", 1, 0), EOPNOTSUPP);
}

TEST(an_attribute_is_listed_until_removed)
{
    char names[256];
    if (!new_file_with_attribute())
        return;
    ssize_t size = listxattr("f", names, sizeof names);
    CHECK(size > 0 && memmem(names, size, "user.a", 7));
    CHECK(removexattr("f", "user.a") == 0 && listxattr("f", NULL, 0) == size - 7);
    CHECK_FAILS(removexattr("f", "user.a"), ENODATA);
}

TEST(a_symlink_takes_no_user_attributes)
{
    new_symlink("missing", "l");
    CHECK_FAILS(lsetxattr("l", "user.a", "x", 1, 0), EPERM);
}
