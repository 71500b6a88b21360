/* mkdir, mknod, link, unlink, rename, and the working directory. */
#include "model/fs/names.h"

#include <stdio.h>
#include <unistd.h>

#include "model/fs/descriptors.h"
#include "model/fs/directory.h"
#include "model/fs/notify.h"
#include "model/fs/procfs.h"
#include "model/proc/credentials.h"

/* A name that the world does not know may be made: there is a machine on which it is missing. */
static struct dentry *free_entry(const struct lookup *lookup)
{
    if (lookup->inode)
        kernel_fail(-EEXIST);
    if (lookup->error != -ENOENT && lookup->error != INCONCLUSIVE)
        kernel_fail(lookup->error);
    if (!lookup->dentry || !lookup->dentry->directory->status.st_nlink ||
        procfs_has(lookup->dentry->directory))
        kernel_fail(-ENOENT);
    return lookup->dentry;
}

static void check_writable(const struct dentry *dentry)
{
    must(inode_permission(dentry->directory, W_OK | X_OK));
}

/* Some file systems give every directory one link. The others count its subdirectories. */
static void count_entry(struct inode *directory, const struct inode *inode, int change)
{
    if (inode_is(inode, S_IFDIR) && directory->status.st_nlink > 1)
        directory->status.st_nlink = MAX(directory->status.st_nlink + change, 2);
    inode_modified(directory);
}

struct inode *names_create(const struct lookup *lookup, mode_t mode)
{
    struct dentry *dentry = free_entry(lookup);
    if (lookup->wants_directory && !S_ISDIR(mode))
        kernel_fail(-ENOENT);
    check_writable(dentry);
    if ((S_ISCHR(mode) || S_ISBLK(mode)) && !capable(CAP_MKNOD))
        kernel_fail(-EPERM);
    struct inode *inode = dentry_create(dentry, mode);
    if (S_ISDIR(mode))
        inode->status.st_nlink = MIN(dentry->directory->status.st_nlink, 2);
    count_entry(dentry->directory, inode, 1);
    notify_entry(dentry, inode, IN_CREATE, 0);
    return inode;
}

SYSCALL(mkdirat, int directory, const char *path, mode_t mode)
{
    struct lookup lookup = lookup_entry(directory, path, 0);
    names_create(&lookup, S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX) & ~current_process->umask));
    return 0;
}

SYSCALL(mkdir, const char *path, mode_t mode)
{
    return answer_mkdirat(AT_FDCWD, path, mode);
}

SYSCALL(mknodat, int directory, const char *path, mode_t mode, unsigned device)
{
    mode_t type = mode & S_IFMT ?: S_IFREG;
    bool is_device = type == S_IFCHR || type == S_IFBLK;
    if (!is_device && type != S_IFREG && type != S_IFIFO && type != S_IFSOCK)
        return type == S_IFDIR ? -EPERM : -EINVAL;
    struct lookup lookup = lookup_entry(directory, path, 0);
    struct inode *inode = names_create(&lookup, type | (mode & ALLPERMS & ~current_process->umask));
    inode->status.st_rdev = is_device ? device : 0;
    return 0;
}

SYSCALL(mknod, const char *path, mode_t mode, unsigned device)
{
    return answer_mknodat(AT_FDCWD, path, mode, device);
}

SYSCALL(symlinkat, const char *text, int directory, const char *path)
{
    size_t length = fetch_length(text, PATH_LIMIT, -ENAMETOOLONG);
    if (!length)
        return -ENOENT;
    struct lookup lookup = lookup_entry(directory, path, 0);
    struct inode *link = names_create(&lookup, S_IFLNK | ACCESSPERMS);
    link->link.text = kernel_copy(text, length);
    link->status.st_size = length;
    return 0;
}

SYSCALL(symlink, const char *text, const char *path)
{
    return answer_symlinkat(text, AT_FDCWD, path);
}

static void check_same_mount(const struct inode *a, const struct inode *b)
{
    if (a->status.st_dev != b->status.st_dev && !a->is_vague && !b->is_vague &&
        a->status.st_dev != PSEUDO_DEVICE && b->status.st_dev != PSEUDO_DEVICE)
        kernel_fail(-EXDEV);
}

SYSCALL(linkat, int from_directory, const char *from, int to_directory, const char *to, int flags)
{
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    flags |= flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    struct lookup old = lookup_path(from_directory, from, flags);
    struct lookup new = lookup_entry(to_directory, to, 0);
    struct inode *inode = old.inode;
    struct dentry *dentry = free_entry(&new);
    if (new.wants_directory)
        return -ENOENT;
    if (!old.dentry || (inode_is(inode, S_IFREG) && inode->content.is_sealable))
        return -EXDEV;
    check_same_mount(inode_is(inode, S_IFDIR) ? inode : old.dentry->directory, dentry->directory);
    check_writable(dentry);
    if (inode_is(inode, S_IFDIR))
        return -EPERM;
    if (!inode->status.st_nlink && !inode->is_linkable)
        return -ENOENT;
    inode->status.st_nlink++;
    inode->is_linkable = false;
    inode_changed(inode);
    dentry_set(dentry, inode);
    count_entry(dentry->directory, inode, 1);
    notify_self(inode, IN_ATTRIB);
    notify_entry(dentry, inode, IN_CREATE, 0);
    return 0;
}

SYSCALL(link, const char *from, const char *to)
{
    return answer_linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

static struct inode *entry_of(struct lookup lookup)
{
    lookup.wants_directory = false;
    return lookup_found(&lookup);
}

static void check_removal(const struct dentry *dentry, bool as_directory)
{
    const struct inode *directory = dentry->directory, *inode = dentry->inode;
    check_writable(dentry);
    if (procfs_has(directory) ||
        (directory->status.st_mode & S_ISVTX && !inode_is_ours(inode) && !inode_is_ours(directory)))
        kernel_fail(-EPERM);
    if (as_directory != inode_is(inode, S_IFDIR))
        kernel_fail(as_directory ? -ENOTDIR : -EISDIR);
}

static void check_empty(struct inode *inode)
{
    if (inode_is(inode, S_IFDIR) && !directory_is_empty(inode))
        kernel_fail(-ENOTEMPTY);
}

static void drop_link(struct inode *directory, struct inode *inode)
{
    count_entry(directory, inode, -1);
    inode->status.st_nlink = inode_is(inode, S_IFDIR) ? 0 : MAX(inode->status.st_nlink, 1) - 1;
    inode_changed(inode);
    if (!inode_is(inode, S_IFDIR))
        notify_self(inode, IN_ATTRIB);
    if (!inode->status.st_nlink)
        notify_deleted(inode);
}

SYSCALL(unlinkat, int directory, const char *path, int flags)
{
    static const int directory_errors[] = {
        [LAST_DOT] = -EINVAL, [LAST_DOT_DOT] = -ENOTEMPTY, [LAST_ROOT] = -EBUSY};
    if (flags & ~AT_REMOVEDIR)
        return -EINVAL;
    struct lookup lookup = lookup_entry(directory, path, 0);
    if (lookup.last != LAST_NAME)
        return flags ? directory_errors[lookup.last] : -EISDIR;
    struct inode *inode = entry_of(lookup);
    if (!flags && lookup.wants_directory)
        return inode_is(inode, S_IFDIR) ? -EISDIR : -ENOTDIR;
    check_removal(lookup.dentry, flags);
    check_empty(inode);
    dentry_set(lookup.dentry, NULL);
    drop_link(lookup.dentry->directory, inode);
    notify_entry(lookup.dentry, inode, IN_DELETE, 0);
    return 0;
}

SYSCALL(unlink, const char *path)
{
    return answer_unlinkat(AT_FDCWD, path, 0);
}

SYSCALL(rmdir, const char *path)
{
    return answer_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

static bool contains(const struct inode *outer, const struct inode *directory)
{
    while (directory && directory != outer)
        directory = directory->dentry ? directory->dentry->directory : NULL;
    return directory;
}

static void check_rename(const struct lookup *old, const struct lookup *new, bool exchanges)
{
    struct inode *moved = old->inode, *other = new->inode;
    bool is_directory = inode_is(moved, S_IFDIR);
    bool other_is_directory = other && inode_is(other, S_IFDIR);
    if (contains(moved, new->dentry->directory))
        kernel_fail(-EINVAL);
    if (other && contains(other, old->dentry->directory))
        kernel_fail(exchanges ? -EINVAL : -ENOTEMPTY);
    if ((old->wants_directory && !is_directory) ||
        (new->wants_directory && !(exchanges ? other_is_directory : is_directory)))
        kernel_fail(-ENOTDIR);
    if (moved == other)
        return;
    check_removal(old->dentry, is_directory);
    if (other)
        check_removal(new->dentry, exchanges ? other_is_directory : is_directory);
    else
        check_writable(new->dentry);
    /* A directory that gets another parent has its ".." rewritten. */
    if (old->dentry->directory != new->dentry->directory) {
        must(is_directory ? inode_permission(moved, W_OK) : 0);
        must(exchanges && other_is_directory ? inode_permission(other, W_OK) : 0);
    }
    if (other && !exchanges)
        check_empty(other);
}

static void move(struct inode *inode, struct dentry *from, struct dentry *to)
{
    uint32_t cookie = ++kernel.last_cookie;
    dentry_set(to, inode);
    count_entry(to->directory, inode, 1);
    count_entry(from->directory, inode, -1);
    inode_changed(inode);
    descriptors_follow_rename(inode, from, to);
    notify_entry(from, inode, IN_MOVED_FROM, cookie);
    notify_entry(to, inode, IN_MOVED_TO, cookie);
    notify_self(inode, IN_MOVE_SELF);
}

SYSCALL(renameat2, int from_directory, const char *from, int to_directory, const char *to,
        int flags)
{
    bool exchanges = flags == RENAME_EXCHANGE;
    if (flags & ~RENAME_NOREPLACE && !exchanges)
        return (flags & ~RENAME_NOREPLACE) == RENAME_WHITEOUT ? INCONCLUSIVE : -EINVAL;
    struct lookup old = lookup_entry(from_directory, from, 0),
                  new = lookup_entry(to_directory, to, 0);
    if (old.last != LAST_NAME || new.last != LAST_NAME)
        return old.last == LAST_NAME && flags == RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (old.dentry && new.dentry)
        check_same_mount(old.dentry->directory, new.dentry->directory);
    struct inode *moved = entry_of(old), *other = exchanges ? entry_of(new) : new.inode;
    if (!other || flags == RENAME_NOREPLACE)
        free_entry(&new);
    check_rename(&old, &new, exchanges);
    if (moved == other)
        return 0;
    dentry_set(old.dentry, NULL);
    move(moved, old.dentry, new.dentry);
    if (exchanges)
        move(other, new.dentry, old.dentry);
    else if (other)
        drop_link(new.dentry->directory, other);
    return 0;
}

SYSCALL(renameat, int from_directory, const char *from, int to_directory, const char *to)
{
    return answer_renameat2(from_directory, from, to_directory, to, 0);
}

SYSCALL(rename, const char *from, const char *to)
{
    return answer_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

static struct inode *searchable(struct inode *directory)
{
    must(inode_is(directory, S_IFDIR) ? inode_permission(directory, X_OK) : -ENOTDIR);
    return directory;
}

SYSCALL(chdir, const char *path)
{
    current_process->directory = searchable(lookup_at(AT_FDCWD, path, 0));
    return 0;
}

SYSCALL(fchdir, int fd)
{
    current_process->directory = searchable(descriptor_raw(fd)->inode);
    return 0;
}

SYSCALL(chroot, const char *path)
{
    struct inode *root = searchable(lookup_at(AT_FDCWD, path, 0));
    if (!capable(CAP_SYS_CHROOT))
        return -EPERM;
    current_process->root = root;
    return 0;
}

SYSCALL(getcwd, char *buffer, size_t room)
{
    const struct inode *directory = current_process->directory, *root = current_process->root;
    const char *prefix = contains(root, directory) ? "" : "(unreachable)";
    char path[PATH_LIMIT];
    if (!directory->status.st_nlink)
        return -ENOENT;
    directory_parent(directory);
    size_t size = dentry_path(directory->dentry, root, path) + 1;
    if (room < strlen(prefix) + size)
        return -ERANGE;
    store(buffer, prefix, strlen(prefix));
    store(buffer + strlen(prefix), path, size);
    return strlen(prefix) + size;
}
