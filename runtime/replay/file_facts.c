/* Bringing inodes and open files into line with the log. */
#include "replay/file_facts.h"

#include <unistd.h>

#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/directory.h"
#include "model/fs/lookup.h"
#include "model/fs/open.h"
#include "model/fs/procfs.h"
#include "model/fs/regular.h"
#include "model/net/socket_file.h"

static bool listing_agrees;

/* Whether another process, or the kernel itself, may change what the file holds. */
static bool is_volatile(const struct file *file)
{
    return file->inode->proc_kind || node_has(file->node, NODE_SIZE_UNTRUE | NODE_SHARED) ||
           file->console || (inode_is(file->inode, S_IFREG) && file->inode->content.is_lost);
}

static bool is_in_proc(const struct inode *directory)
{
    for (; directory; directory = directory->dentry ? directory->dentry->directory : NULL)
        if (procfs_has(directory))
            return true;
    return false;
}

static bool is_status_call(long number)
{
    return number == SYS_stat || number == SYS_lstat || number == SYS_fstat ||
           number == SYS_newfstatat || number == SYS_statx;
}

/* Of the process's own entries in /proc the log shows the recorder's descriptors and mappings too.
 */
static bool names_own_entry(const struct call *call, const struct event *event)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    bool is_relative = arguments[0].type == ARGUMENT_DIRFD;
    const struct file *directory = is_relative ? descriptor_find(call->args[0]) : NULL;
    struct bytes path = event_part(event, is_relative);
    if (arguments[is_relative].type != ARGUMENT_PATH)
        return false;
    return (path.size > strlen("/proc/") && !memcmp(path.data, "/proc/", strlen("/proc/"))) ||
           (directory && is_in_proc(directory->inode));
}

enum comparison file_facts_before(const struct call *call, const struct event *event)
{
    struct file *file = call->number == SYS_lseek ? descriptor_find(call->args[0]) : NULL;
    if (names_own_entry(call, event))
        return COMPARE_UNCHECKED;
    if (file && (is_volatile(file) || (uint32_t)call->args[2] >= SEEK_DATA))
        return COMPARE_UNCHECKED;
    bool is_statfs = call->number == SYS_statfs || call->number == SYS_fstatfs;
    return is_status_call(call->number) || is_statfs ? COMPARE_RESULT : COMPARE_ALL;
}

enum comparison file_facts_before_read(struct file *file, const struct event *event)
{
    listing_agrees = true;
    if (event->number == SYS_getdents64 && inode_is(file->inode, S_IFDIR) &&
        !is_error(event->result))
        listing_agrees = directory_expect(file, event_part(event, 1)) || is_in_proc(file->inode);
    if (event->number == SYS_getdents)
        return COMPARE_UNCHECKED;
    if (!is_volatile(file) || !inode_is(file->inode, S_IFREG))
        return COMPARE_ALL;
    if ((event->number == SYS_read || event->number == SYS_readv) && event->result > 0)
        file->position += event->result;
    return COMPARE_NOTHING;
}

static struct stat status_in(const struct event *event)
{
    struct stat status = {0};
    struct bytes bytes = event_part(event, event->number == SYS_statx        ? 4
                                           : event->number == SYS_newfstatat ? 2
                                                                             : 1);
    const struct statx *x = (const void *)bytes.data;
    if (event->number != SYS_statx || bytes.size < sizeof *x)
        return memcpy(&status, bytes.data, MIN(bytes.size, sizeof status)), status;
    return (struct stat){.st_dev = (x->stx_dev_major << 8) | (x->stx_dev_minor & 0xff) |
                                   (x->stx_dev_minor & ~0xffUL) << 12,
                         .st_rdev = (x->stx_rdev_major << 8) | (x->stx_rdev_minor & 0xff) |
                                    (x->stx_rdev_minor & ~0xffUL) << 12,
                         .st_ino = x->stx_ino,
                         .st_nlink = x->stx_nlink,
                         .st_mode = x->stx_mode,
                         .st_uid = x->stx_uid,
                         .st_gid = x->stx_gid,
                         .st_size = x->stx_size,
                         .st_blksize = x->stx_blksize,
                         .st_blocks = x->stx_blocks,
                         .st_atim = {x->stx_atime.tv_sec, x->stx_atime.tv_nsec},
                         .st_mtim = {x->stx_mtime.tv_sec, x->stx_mtime.tv_nsec},
                         .st_ctim = {x->stx_ctime.tv_sec, x->stx_ctime.tv_nsec}};
}

static const char *difference(const struct inode *inode, const struct stat *logged)
{
    if ((inode->status.st_mode ^ logged->st_mode) & S_IFMT)
        return "has another type of file";
    bool is_on_disk = inode->dentry && !inode->proc_kind && !S_ISCHR(logged->st_mode);
    bool is_changed_outside = !inode->is_changed && memcmp(&inode->status.st_ctim, &logged->st_ctim,
                                                           sizeof logged->st_ctim);
    if (inode->is_vague || !is_on_disk || is_changed_outside || node_has(inode->node, NODE_SHARED))
        return NULL;
    struct stat own = content_status(inode);
    bool is_regular = S_ISREG(own.st_mode) && !(inode->node && inode->node->console);
    return own.st_mode != logged->st_mode                                 ? "has another mode"
           : own.st_uid != logged->st_uid || own.st_gid != logged->st_gid ? "has another owner"
           : is_regular && own.st_nlink != logged->st_nlink               ? "has another link count"
           : is_regular && own.st_size != logged->st_size                 ? "has another size"
                                                                          : NULL;
}

static void adopt(struct inode *inode, const struct stat *logged)
{
    if ((inode->status.st_mode ^ logged->st_mode) & S_IFMT || inode == kernel.anonymous)
        return;
    if (S_ISREG(logged->st_mode) && (inode->content.is_written || inode->is_own) &&
        !inode->proc_kind && content_size(inode) != (uint64_t)logged->st_size &&
        !node_has(inode->node, NODE_SIZE_UNTRUE)) {
        /* Another process has written to it. */
        inode->content.is_lost |= content_size(inode) < (uint64_t)logged->st_size;
        content_truncate(inode, logged->st_size);
    }
    inode->status = *logged;
    inode->is_vague = inode->is_changed = false;
}

static struct inode *subject_of(const struct call *call)
{
    const uint64_t *args = call->args;
    if (call->number == SYS_fstat)
        return descriptor_raw(args[0])->inode;
    if (call->number == SYS_stat || call->number == SYS_lstat)
        return lookup_at(AT_FDCWD, (char *)args[0],
                         call->number == SYS_lstat ? AT_SYMLINK_NOFOLLOW : 0);
    return lookup_at(args[0], (char *)args[1], args[call->number == SYS_statx ? 2 : 3]);
}

const char *file_facts_after(const struct call *call, const struct event *event, long result)
{
    if (is_status_call(call->number) && (!result || result == INCONCLUSIVE)) {
        struct stat logged = status_in(event);
        if (result && names_own_entry(call, event))
            return NULL;
        struct inode *inode = subject_of(call);
        const char *found = difference(inode, &logged);
        adopt(inode, &logged);
        return found;
    }
    if (call->number == SYS_lseek && descriptor(call->args[0])->operations == &regular_operations)
        descriptor(call->args[0])->position = event->result;
    return call->number == SYS_getdents64 && !listing_agrees ? "has other names" : NULL;
}

/* The handler has opened another file than the recorded one. */
static void replace(int fd, const struct event *note, uint32_t node)
{
    const struct file *old = descriptor_find(fd);
    uint32_t flags = note->args[DESCRIPTOR_FLAGS];
    struct file *file = open_node(node, flags);
    if (old && old->dentry && old->dentry->inode == old->inode && !old->inode->proc_kind)
        dentry_set(file->dentry = old->dentry, file->inode);
    file->position = note->args[DESCRIPTOR_OFFSET];
    descriptor_install(fd, file, flags & O_CLOEXEC);
}

void file_facts_of_descriptor(const struct event *note, uint32_t node, const struct call *call)
{
    int fd = note->args[DESCRIPTOR_NUMBER];
    struct bytes bytes = event_part(note, DESCRIPTOR_STAT);
    const struct stat *logged = (const void *)bytes.data;
    struct file *file = descriptor_find(fd);
    struct socket *socket = file ? socket_of_file(file) : NULL;
    struct bytes local = event_part(note, DESCRIPTOR_LOCAL);
    /* Each time that a UDP socket is connected anew, the kernel picks another port. */
    if (socket && call->number == SYS_connect && socket->type == SOCK_DGRAM &&
        local.size == socket->local.size)
        memcpy(socket->local.bytes, local.data, local.size);
    if (node == NO_NODE || bytes.size != sizeof *logged || call->number == SYS_bind)
        return;
    const struct node *recorded = &plan->nodes[node];
    bool is_other = file && S_ISREG(logged->st_mode) && file->inode->node != recorded &&
                    !file->inode->proc_kind && !file->inode->is_own;
    if (!file || is_other || (file->inode->status.st_mode ^ logged->st_mode) & S_IFMT)
        return replace(fd, note, node);
    if (S_ISREG(logged->st_mode) && !file->inode->proc_kind)
        file->inode->node = recorded, node_state(node)->inode = file->inode;
    file->node = file->node ?: recorded;
    if (S_ISREG(logged->st_mode))
        file->node = recorded;
    file->console = note->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR);
    adopt(file->inode, logged);
}
