/* open and its relatives. */
#include "model/fs/open.h"

#include <linux/openat2.h>
#include <unistd.h>

#include "base/text.h"
#include "model/fs/descriptors.h"
#include "model/fs/devices.h"
#include "model/fs/directory.h"
#include "model/fs/names.h"
#include "model/fs/notify.h"
#include "model/fs/pipe.h"
#include "model/fs/proc_files.h"
#include "model/fs/profiles.h"
#include "model/fs/regular.h"
#include "model/fs/stream.h"
#include "model/net/socket_file.h"

#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define TEMPORARY (O_TMPFILE & ~O_DIRECTORY)
#define VALID_FLAGS                                                                                \
    (O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |          \
     O_ASYNC | O_DIRECT | KERNEL_LARGEFILE | O_NOATIME | O_TMPFILE | PATH_FLAGS)
#define RESOLVE_FLAGS (2 * RESOLVE_CACHED - 1)

static const struct file_operations path_operations;

static struct file *open_inode(struct inode *inode, int flags)
{
    if (flags & O_PATH)
        return file_new(&path_operations, inode, flags, NULL);
    switch (inode->status.st_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
        return inode->proc_kind ? proc_file_open(inode, flags)
                                : file_new(&regular_operations, inode, flags, NULL);
    case S_IFDIR:
        return file_new(&directory_operations, inode, flags, NULL);
    case S_IFIFO:
        return pipe_open(inode, flags);
    case S_IFCHR:
        return device_open(inode, flags);
    default:
        kernel_fail(-ENXIO);
    }
}

static struct file *with_origin(struct file *file, const struct node *node, struct dentry *dentry)
{
    file->dentry = dentry;
    file->node = node;
    file->console = node ? node->console : 0;
    return file;
}

static long find_by_path(const void *node)
{
    const char *path = ((const struct node *)node)->path;
    return path && *path == '/' ? (long)lookup_from(kernel.root, kernel.root, path).inode : 0;
}

struct file *open_node(uint32_t index, int flags)
{
    struct inode *inode = inode_of_node(index);
    const struct node *node = &plan->nodes[index];
    /* Looking it up gives the inode its name, and a directory its entries. */
    long named = kernel_attempt(find_by_path, node);
    if (named > 0 && node->kind == NODE_DIRECTORY && inode_is((struct inode *)named, S_IFDIR))
        inode = (struct inode *)named;
    struct file *file;
    if (inode_is(inode, S_IFSOCK) && !(flags & O_PATH))
        file = socket_of_node(node, flags);
    else if (inode_is(inode, S_IFIFO) || !(inode->status.st_mode & S_IFMT) ||
             node->kind >= NODE_EPOLL)
        file = stream_open(inode, node, flags);
    else
        file = open_inode(inode, flags);
    return with_origin(file, node, inode->dentry);
}

static void check_access(const struct inode *inode, int flags)
{
    int mask = (flags & O_ACCMODE) == O_RDONLY   ? R_OK
               : (flags & O_ACCMODE) == O_WRONLY ? W_OK
                                                 : R_OK | W_OK;
    mask |= flags & O_TRUNC ? W_OK : 0;
    if (inode_is(inode, S_IFLNK))
        kernel_fail(-ELOOP);
    if (inode_is(inode, S_IFDIR) && (mask & W_OK || flags & O_CREAT))
        kernel_fail(-EISDIR);
    must(inode_permission(inode, mask));
    if (flags & O_NOATIME && !inode_is_ours(inode))
        kernel_fail(-EPERM);
}

/* True if it has made the file. */
static bool find_or_create(struct lookup *lookup, int flags, mode_t mode)
{
    bool creates = flags & O_CREAT, is_exclusive = creates && flags & O_EXCL;
    bool follows = lookup->wants_directory || (!(flags & O_NOFOLLOW) && !is_exclusive);
    do
        must(creates && lookup->last == LAST_NAME && lookup->wants_directory ? -EISDIR : 0);
    while (follows && lookup_follow_one(lookup));
    if (creates && !lookup->inode) {
        lookup->inode = names_create(lookup, S_IFREG | (mode & ~current_process->umask));
        return true;
    }
    if (is_exclusive)
        kernel_fail(-EEXIST);
    lookup->wants_directory |= flags & O_DIRECTORY;
    lookup_found(lookup);
    return false;
}

static struct inode *create_temporary(struct inode *directory, int flags, mode_t mode)
{
    must(inode_permission(directory, W_OK | X_OK));
    struct inode *inode = inode_new(S_IFREG | (mode & ~current_process->umask), directory);
    inode->status.st_nlink = 0;
    inode->is_linkable = !(flags & O_EXCL);
    struct text name = {0};
    text_add(&name, "#%lu", inode->status.st_ino);
    inode->dentry = kernel_allocate(sizeof *inode->dentry + name.size + 1);
    inode->dentry->directory = directory;
    memcpy(inode->dentry->name, name.data, name.size);
    return inode;
}

static long open_path(int directory, const char *path, int flags, mode_t mode, uint32_t resolve)
{
    if ((flags & TEMPORARY &&
         ((flags & (O_TMPFILE | O_CREAT)) != O_TMPFILE || !(flags & O_ACCMODE))) ||
        (flags & O_CREAT && flags & O_DIRECTORY))
        return -EINVAL;
    struct file *file = current_task->wait.held ?: profiles_open(path, flags);
    if (!file) {
        if (fetch_length(path, PATH_LIMIT, -ENAMETOOLONG))
            descriptor_free_from(0);
        struct lookup lookup = lookup_entry(directory, path, resolve);
        bool is_new = find_or_create(&lookup, flags, mode);
        if (flags & TEMPORARY) {
            lookup.inode = create_temporary(lookup.inode, flags, mode);
            lookup.dentry = lookup.inode->dentry;
        } else if (!is_new && !(flags & O_PATH)) {
            check_access(lookup.inode, flags);
        }
        file = open_inode(lookup.inode, flags);
        with_origin(file, file->inode->node, lookup.dentry);
        if (!(flags & O_PATH))
            notify(lookup.inode, lookup.dentry, IN_OPEN);
        if (flags & O_TRUNC && !is_new && file->operations == &regular_operations)
            must(regular_truncate(lookup.inode, lookup.dentry, 0));
    }
    return pipe_awaits_other_end(file) ? BLOCKED : descriptor_add(file, flags);
}

SYSCALL(openat, int directory, const char *path, int flags, mode_t mode)
{
    flags = flags & O_PATH ? flags & PATH_FLAGS : (flags & VALID_FLAGS) | KERNEL_LARGEFILE;
    return open_path(directory, path, flags, mode & ALLPERMS, 0);
}

SYSCALL(open, const char *path, int flags, mode_t mode)
{
    return answer_openat(AT_FDCWD, path, flags, mode);
}

SYSCALL(creat, const char *path, mode_t mode)
{
    return answer_openat(AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

SYSCALL(openat2, int directory, const char *path, const struct open_how *given, size_t size)
{
    if (size < sizeof *given || size > PAGE)
        return size > PAGE ? -E2BIG : -EINVAL;
    for (size_t i = sizeof *given; i < size; i++)
        if (FETCH((const char *)given + i))
            return -E2BIG;
    struct open_how how = FETCH(given);
    if (how.flags & ~(uint64_t)(how.flags & O_PATH ? PATH_FLAGS : VALID_FLAGS) ||
        how.resolve & ~RESOLVE_FLAGS ||
        how.mode & ~(how.flags & (O_CREAT | TEMPORARY) ? ALLPERMS : 0UL) ||
        (how.resolve & RESOLVE_BENEATH && how.resolve & RESOLVE_IN_ROOT))
        return -EINVAL;
    if (how.resolve & RESOLVE_CACHED && how.flags & (O_CREAT | O_TRUNC | TEMPORARY))
        return -EAGAIN;
    int flags = how.flags | (how.flags & O_PATH ? 0 : KERNEL_LARGEFILE);
    return open_path(directory, path, flags, how.mode, how.resolve);
}
