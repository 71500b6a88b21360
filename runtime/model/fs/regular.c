/* Reading, writing, seeking and resizing regular files. */
#include "model/fs/regular.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/notify.h"
#include "model/mm/views.h"
#include "model/proc/credentials.h"
#include "model/proc/signals.h"
#include "model/recall.h"

#define MEMFD_NAME_LIMIT 250
#define MEMFD_NOEXEC_SEAL 8
#define MEMFD_EXEC 16
#define SEAL_EXEC 0x20
#define WRITE_SEALS (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)

static long read_regular(struct file *file, struct transfer *transfer)
{
    if (transfer->position > INT64_MAX - transfer->size)
        return -EINVAL;
    views_save(file->inode, transfer->position, transfer->size);
    long result = content_read(file->inode, transfer);
    transfer->position += MAX(result, 0);
    return result;
}

static long too_large(void)
{
    signals_raise(SIGXFSZ);
    return -EFBIG;
}

static void note_write(struct inode *inode)
{
    mode_t *mode = &inode->status.st_mode;
    if (*mode & (S_ISUID | S_ISGID) && !capable(CAP_FSETID))
        *mode &= ~(S_ISUID | (*mode & S_IXGRP ? S_ISGID : 0));
    inode_modified(inode);
}

static long write_regular(struct file *file, struct transfer *transfer)
{
    struct inode *inode = file->inode;
    uint64_t limit = current_process->limits[RLIMIT_FSIZE].rlim_cur;
    if (transfer->position > INT64_MAX - transfer->size || !transfer->size)
        return transfer->size ? -EINVAL : 0;
    uint64_t old_size = content_size(inode);
    if ((file->flags & O_APPEND && !transfer->overwrites) || transfer->appends)
        transfer->position = old_size;
    if (transfer->position >= limit)
        return too_large();
    transfer->size = MIN(transfer->size, limit - transfer->position);
    if (inode->content.seals & WRITE_SEALS ||
        (inode->content.seals & F_SEAL_GROW && transfer->position + transfer->size > old_size))
        return -EPERM;
    struct transfer kept = *transfer;
    /* Nothing reads back what goes to the user's own stdout. */
    if (file->console) {
        transfer_discard(transfer, file->console);
        kept = (struct transfer){.size = kept.size, .position = kept.position, .is_kernels = true};
    }
    views_prepare(inode, transfer->position, transfer->size);
    content_write(inode, &kept);
    views_update(inode, transfer->position, transfer->size, old_size);
    note_write(inode);
    transfer->position += transfer->size;
    return transfer->size;
}

static long seek_regular(struct file *file, long offset, int whence)
{
    long size = whence >= SEEK_END ? content_size(file->inode) : 0;
    if (whence >= SEEK_END && file->inode->content.is_lost)
        return INCONCLUSIVE;
    /* A file system may treat a whole file as data. */
    if (whence >= SEEK_DATA && (offset < 0 || offset >= size))
        return -ENXIO;
    long base = whence == SEEK_CUR ? (long)file->position : whence == SEEK_END ? size : 0;
    if (__builtin_add_overflow(base, whence == SEEK_HOLE ? size : offset, &offset) || offset < 0)
        return -EINVAL;
    return file->position = offset;
}

static long control_regular(struct file *file, uint32_t request, void *argument)
{
    if (request == FIONREAD)
        return STORE((int *)argument, content_size(file->inode) - file->position), 0;
    long recorded = recall();
    bool is_for_files =
        _IOC_TYPE(request) == 'f' || _IOC_TYPE(request) == 'X' || request <= FIGETBSZ;
    return recorded != INCONCLUSIVE || is_for_files || inode_is(file->inode, S_IFBLK) ? recorded
                                                                                      : -ENOTTY;
}

static void share_regular(struct file *file)
{
    file->inode->content.is_lost |= node_has(file->node, NODE_WRITTEN_BY_CHILD);
}

const struct file_operations regular_operations = {.read = read_regular,
                                                   .write = write_regular,
                                                   .seek = seek_regular,
                                                   .ioctl = control_regular,
                                                   .share = share_regular,
                                                   .has_positions = true};

long regular_truncate(struct inode *inode, const struct dentry *dentry, uint64_t size)
{
    uint64_t old_size = inode->is_vague && !size ? 0 : content_size(inode);
    if (size > old_size && size > current_process->limits[RLIMIT_FSIZE].rlim_cur)
        return too_large();
    if (inode->content.seals & (size > old_size   ? F_SEAL_GROW
                                : size < old_size ? F_SEAL_SHRINK
                                                  : 0))
        return -EPERM;
    uint64_t kept = MIN(size, old_size);
    views_save(inode, 0, kept);
    views_prepare(inode, kept, -kept % PAGE);
    content_truncate(inode, size);
    views_update(inode, kept, -kept % PAGE, old_size);
    note_write(inode);
    notify(inode, dentry, IN_MODIFY);
    return 0;
}

SYSCALL(truncate, const char *path, long size)
{
    if (size < 0)
        return -EINVAL;
    struct lookup found = lookup_path(AT_FDCWD, path, 0);
    if (!inode_is(found.inode, S_IFREG))
        return inode_is(found.inode, S_IFDIR) ? -EISDIR : -EINVAL;
    return inode_permission(found.inode, W_OK) ?: regular_truncate(found.inode, found.dentry, size);
}

SYSCALL(ftruncate, int fd, long size)
{
    struct file *file = size < 0 ? NULL : descriptor(fd);
    if (!file || !inode_is(file->inode, S_IFREG) || !file_can_write(file))
        return -EINVAL;
    return regular_truncate(file->inode, file_dentry(file), size);
}

SYSCALL(fallocate, int fd, int mode, long offset, long size)
{
    struct file *file = descriptor(fd);
    struct inode *inode = file->inode;
    bool punches = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    if (offset < 0 || size <= 0)
        return -EINVAL;
    if (mode == FALLOC_FL_PUNCH_HOLE)
        return -EOPNOTSUPP;
    if (!file_can_write(file))
        return -EBADF;
    if (!inode_is(inode, S_IFREG))
        return inode_is(inode, S_IFIFO)   ? -ESPIPE
               : inode_is(inode, S_IFBLK) ? INCONCLUSIVE
                                          : -ENODEV;
    if (offset > INT64_MAX - size)
        return -EFBIG;
    /* As on tmpfs. */
    if (mode & ~FALLOC_FL_KEEP_SIZE && !punches)
        return -EOPNOTSUPP;
    uint64_t end = offset + size, old_size = content_size(inode);
    if (inode->content.seals & (punches ? WRITE_SEALS : end > old_size ? F_SEAL_GROW : 0))
        return -EPERM;
    if (!mode && end > old_size)
        return regular_truncate(inode, file_dentry(file), end);
    if (punches) {
        views_prepare(inode, offset, size);
        content_zero(inode, offset, end);
        views_update(inode, offset, size, old_size);
        note_write(inode);
    }
    return 0;
}

SYSCALL(memfd_create, const char *name, unsigned flags)
{
    if (flags & MFD_HUGETLB)
        return INCONCLUSIVE;
    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | MEMFD_NOEXEC_SEAL | MEMFD_EXEC) ||
        (flags & MEMFD_NOEXEC_SEAL && flags & MEMFD_EXEC))
        return -EINVAL;
    size_t length = fetch_length(name, MEMFD_NAME_LIMIT, -EINVAL);
    struct inode *inode = inode_new(S_IFREG | (flags & MEMFD_NOEXEC_SEAL ? 0666 : 0777), NULL);
    inode->status.st_nlink = 0;
    inode->content.is_sealable = true;
    inode->content.seals = flags & MEMFD_NOEXEC_SEAL   ? SEAL_EXEC
                           : flags & MFD_ALLOW_SEALING ? 0
                                                       : F_SEAL_SEAL;
    /* Its name is in no directory, but /proc shows it as if it had been in the root. */
    inode->dentry = kernel_allocate(sizeof *inode->dentry + sizeof "memfd:" + length);
    inode->dentry->directory = kernel.root;
    memcpy(memcpy(inode->dentry->name, "memfd:", strlen("memfd:")) + strlen("memfd:"), name,
           length);
    return descriptor_add(file_new(&regular_operations, inode, O_RDWR | KERNEL_LARGEFILE, NULL),
                          flags & MFD_CLOEXEC ? O_CLOEXEC : 0);
}
