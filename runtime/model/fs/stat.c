/* The calls that ask about a file: stat, access, readlink and statfs. */
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "model/answers.h"
#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/procfs.h"
#include "model/proc/credentials.h"
#include "model/recall.h"

#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)
#define major(device) ((device) >> 8 & 0xfff)
#define minor(device) (((device) & 0xff) | ((device) >> 12 & 0xffffff00))

/* A made-up status does for a directory. Of a file, programs go by the size. */
static struct stat status_of(const struct inode *inode)
{
    if (inode->is_vague && !inode_is(inode, S_IFDIR) && !(inode->known && inode->known->content) &&
        !(inode_is(inode, S_IFREG) && inode->content.is_written)) {
        kernel.lacking = inode->dentry;
        kernel_fail(INCONCLUSIVE);
    }
    return content_status(inode);
}

static struct stat status_at(int directory, const char *path, int flags)
{
    if (flags & ~STAT_FLAGS)
        kernel_fail(-EINVAL);
    return status_of(lookup_at(directory, path, flags));
}

SYSCALL(newfstatat, int directory, const char *path, struct stat *status, int flags)
{
    STORE(status, status_at(directory, path, flags));
    return 0;
}

SYSCALL(stat, const char *path, struct stat *status)
{
    return answer_newfstatat(AT_FDCWD, path, status, 0);
}

SYSCALL(lstat, const char *path, struct stat *status)
{
    return answer_newfstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(fstat, int fd, struct stat *status)
{
    STORE(status, status_of(descriptor_raw(fd)->inode));
    return 0;
}

static struct statx_timestamp timestamp(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

SYSCALL(statx, int directory, const char *path, int flags, unsigned mask, struct statx *extended)
{
    if (mask & STATX__RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
        return -EINVAL;
    struct stat status = status_at(directory, path, flags);
    STORE(extended, (struct statx){
                        .stx_mask = STATX_BASIC_STATS,
                        .stx_blksize = status.st_blksize,
                        .stx_nlink = status.st_nlink,
                        .stx_uid = status.st_uid,
                        .stx_gid = status.st_gid,
                        .stx_mode = status.st_mode,
                        .stx_ino = status.st_ino,
                        .stx_size = status.st_size,
                        .stx_blocks = status.st_blocks,
                        .stx_atime = timestamp(status.st_atim),
                        .stx_ctime = timestamp(status.st_ctim),
                        .stx_mtime = timestamp(status.st_mtim),
                        .stx_rdev_major = major(status.st_rdev),
                        .stx_rdev_minor = minor(status.st_rdev),
                        .stx_dev_major = major(status.st_dev),
                        .stx_dev_minor = minor(status.st_dev),
                    });
    return 0;
}

struct access {
    int directory, mask, flags;
    const char *path;
};

static long check_access(const void *argument)
{
    const struct access *access = argument;
    const struct inode *inode = lookup_at(access->directory, access->path, access->flags);
    if (inode->is_vague && access->mask && !inode_is(inode, S_IFDIR) && recall() == INCONCLUSIVE) {
        kernel.lacking = inode->dentry;
        return INCONCLUSIVE;
    }
    return inode_permission(inode, access->mask);
}

/* Without AT_EACCESS the whole lookup is made with the real ids. */
SYSCALL(faccessat2, int directory, const char *path, int mask, int flags)
{
    struct credentials *own = current_credentials, effective = *own;
    if (mask & ~(R_OK | W_OK | X_OK) || flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    if (!(flags & AT_EACCESS)) {
        own->user.file_system = own->user.real;
        own->group.file_system = own->group.real;
        own->effective = own->user.real ? 0 : own->permitted;
    }
    long result = kernel_attempt(check_access, &(struct access){directory, mask, flags, path});
    *own = effective;
    return result;
}

SYSCALL(faccessat, int directory, const char *path, int mask)
{
    return answer_faccessat2(directory, path, mask, 0);
}

SYSCALL(access, const char *path, int mask)
{
    return answer_faccessat2(AT_FDCWD, path, mask, 0);
}

SYSCALL(readlinkat, int directory, const char *path, char *buffer, int room)
{
    char made[PATH_LIMIT];
    if (room <= 0)
        return -EINVAL;
    bool is_empty = !FETCH(path);
    struct inode *link = lookup_at(directory, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
    if (!inode_is(link, S_IFLNK))
        return is_empty ? -ENOENT : -EINVAL;
    const char *text = link_text(link, made);
    size_t size = MIN(strlen(text), (size_t)room);
    store(buffer, text, size);
    return size;
}

SYSCALL(readlink, const char *path, char *buffer, int room)
{
    return answer_readlinkat(AT_FDCWD, path, buffer, room);
}

/* A file system that the program did not ask about is taken to be like the working directory's. */
static long describe_file_system(const struct inode *inode, struct statfs *facts)
{
    struct statfs like = {.f_bsize = PAGE, .f_frsize = PAGE, .f_namelen = NAME_LIMIT};
    if (!recall())
        return 0;
    if (procfs_has(inode) || inode->proc_kind)
        like.f_type = PROC_SUPER_MAGIC;
    else if (!inode->dentry && (inode_is(inode, S_IFIFO) || inode_is(inode, S_IFSOCK)))
        like.f_type = inode_is(inode, S_IFIFO) ? PIPEFS_MAGIC : SOCKFS_MAGIC;
    else if (inode == kernel.anonymous)
        like.f_type = ANON_INODE_FS_MAGIC;
    else if (!answers_first_buffer(SYS_statfs, -1, 1, &like, sizeof like) &&
             !answers_first_buffer(SYS_fstatfs, -1, 1, &like, sizeof like))
        return INCONCLUSIVE;
    STORE(facts, like);
    return 0;
}

SYSCALL(statfs, const char *path, struct statfs *facts)
{
    return describe_file_system(lookup_at(AT_FDCWD, path, 0), facts);
}

SYSCALL(fstatfs, int fd, struct statfs *facts)
{
    return describe_file_system(descriptor_raw(fd)->inode, facts);
}
