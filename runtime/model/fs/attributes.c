/* The calls that change a file's mode, owner and times. */
#include <unistd.h>
#include <utime.h>

#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/notify.h"
#include "model/proc/credentials.h"
#include "model/sched/clock.h"

#define LOOKUP_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)

static struct lookup at_path(int directory, const char *path, int flags)
{
    if (flags & ~LOOKUP_FLAGS)
        kernel_fail(-EINVAL);
    if (!path)
        kernel_fail(-EFAULT);
    return lookup_path(directory, path, flags);
}

static struct lookup at_descriptor(int fd)
{
    const struct file *file = descriptor(fd);
    return (struct lookup){.inode = file->inode, .dentry = file_dentry(file)};
}

static long changed(struct lookup target, uint32_t event)
{
    inode_changed(target.inode);
    notify(target.inode, target.dentry, event);
    return 0;
}

static bool may_keep_setgid(uint32_t group)
{
    return credentials_have_group(current_credentials, group) || capable(CAP_FSETID);
}

static long change_mode(struct lookup target, mode_t mode)
{
    struct stat *status = &target.inode->status;
    if (S_ISLNK(status->st_mode))
        return -EOPNOTSUPP;
    if (!inode_is_ours(target.inode))
        return -EPERM;
    mode &= ALLPERMS & ~(may_keep_setgid(status->st_gid) ? 0 : S_ISGID);
    status->st_mode = (status->st_mode & S_IFMT) | mode;
    return changed(target, IN_ATTRIB);
}

SYSCALL(fchmodat2, int directory, const char *path, mode_t mode, int flags)
{
    return change_mode(at_path(directory, path, flags), mode);
}

SYSCALL(fchmodat, int directory, const char *path, mode_t mode)
{
    return answer_fchmodat2(directory, path, mode, 0);
}

SYSCALL(chmod, const char *path, mode_t mode)
{
    return answer_fchmodat2(AT_FDCWD, path, mode, 0);
}

SYSCALL(fchmod, int fd, mode_t mode)
{
    return change_mode(at_descriptor(fd), mode);
}

static long change_owner(struct lookup target, uint32_t user, uint32_t group)
{
    struct stat *status = &target.inode->status;
    bool is_owner = status->st_uid == current_credentials->user.file_system;
    bool may_set_user = user == NO_ID || (is_owner && user == status->st_uid);
    bool may_set_group =
        group == NO_ID || (is_owner && (group == status->st_gid ||
                                        credentials_have_group(current_credentials, group)));
    mode_t dropped = S_ISDIR(status->st_mode)
                         ? 0
                         : status->st_mode & (S_ISUID | (status->st_mode & S_IXGRP ? S_ISGID : 0));
    if ((!(may_set_user && may_set_group) && !capable(CAP_CHOWN)) ||
        (dropped && !inode_is_ours(target.inode)))
        return -EPERM;
    status->st_mode &= ~dropped;
    status->st_uid = user == NO_ID ? status->st_uid : user;
    status->st_gid = group == NO_ID ? status->st_gid : group;
    return changed(target, user != NO_ID || group != NO_ID || dropped ? IN_ATTRIB : 0);
}

SYSCALL(fchownat, int directory, const char *path, uint32_t user, uint32_t group, int flags)
{
    return change_owner(at_path(directory, path, flags), user, group);
}

SYSCALL(chown, const char *path, uint32_t user, uint32_t group)
{
    return answer_fchownat(AT_FDCWD, path, user, group, 0);
}

SYSCALL(lchown, const char *path, uint32_t user, uint32_t group)
{
    return answer_fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(fchown, int fd, uint32_t user, uint32_t group)
{
    return change_owner(at_descriptor(fd), user, group);
}

static bool is_valid(struct timespec time)
{
    return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
           (uint64_t)time.tv_nsec < SECOND;
}

static void set_time(struct timespec *time, struct timespec wanted)
{
    if (wanted.tv_nsec != UTIME_OMIT)
        *time = wanted.tv_nsec == UTIME_NOW ? inode_now() : wanted;
}

static long change_times(int directory, const char *path, int flags, struct timespec accessed,
                         struct timespec modified)
{
    if (accessed.tv_nsec == UTIME_OMIT && modified.tv_nsec == UTIME_OMIT)
        return 0;
    bool is_descriptor = !path && directory != AT_FDCWD;
    if (is_descriptor && flags)
        return -EINVAL;
    struct lookup target =
        is_descriptor ? at_descriptor(directory) : at_path(directory, path, flags);
    if (!is_valid(accessed) || !is_valid(modified))
        return -EINVAL;
    bool only_touches = accessed.tv_nsec == UTIME_NOW && modified.tv_nsec == UTIME_NOW;
    if (!inode_is_ours(target.inode))
        must(only_touches ? inode_permission(target.inode, W_OK) : -EPERM);
    set_time(&target.inode->status.st_atim, accessed);
    set_time(&target.inode->status.st_mtim, modified);
    return changed(target, accessed.tv_nsec == UTIME_OMIT   ? IN_MODIFY
                           : modified.tv_nsec == UTIME_OMIT ? IN_ACCESS
                                                            : IN_ATTRIB);
}

static const struct timespec now = {.tv_nsec = UTIME_NOW};

SYSCALL(utimensat, int directory, const char *path, const struct timespec *times, int flags)
{
    return change_times(directory, path, flags, times ? FETCH(&times[0]) : now,
                        times ? FETCH(&times[1]) : now);
}

static struct timespec from_timeval(struct timeval time)
{
    if ((uint64_t)time.tv_usec >= SECOND / MICROSECOND)
        kernel_fail(-EINVAL);
    return (struct timespec){time.tv_sec, time.tv_usec * MICROSECOND};
}

SYSCALL(futimesat, int directory, const char *path, const struct timeval *times)
{
    return change_times(directory, path, 0, times ? from_timeval(FETCH(&times[0])) : now,
                        times ? from_timeval(FETCH(&times[1])) : now);
}

SYSCALL(utimes, const char *path, const struct timeval *times)
{
    return answer_futimesat(AT_FDCWD, path, times);
}

SYSCALL(utime, const char *path, const struct utimbuf *times)
{
    return change_times(AT_FDCWD, path, 0,
                        times ? (struct timespec){FETCH(&times->actime), 0} : now,
                        times ? (struct timespec){FETCH(&times->modtime), 0} : now);
}
