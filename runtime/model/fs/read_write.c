/* read, write and the calls related to them, for any kind of file. */
#include <linux/fs.h>
#include <sys/socket.h>
#include <unistd.h>

#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/pipe.h"

#define CURRENT_POSITION (-1L)
#define NEVER_APPEND 0x20
#define KNOWN_FLAGS (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | NEVER_APPEND)
#define SENDFILE_CHUNK (16 * PAGE)

static long move_at(struct file *file, struct transfer transfer, long position, bool writes)
{
    transfer.position = position == CURRENT_POSITION ? file->position : (uint64_t)position;
    long result = writes ? file_write(file, &transfer) : file_read(file, &transfer);
    if (result > 0 && position == CURRENT_POSITION)
        file->position = transfer.position;
    return result;
}

static struct file *positioned(int fd, long position)
{
    if (position < 0)
        kernel_fail(-EINVAL);
    if (!descriptor(fd)->operations->has_positions)
        kernel_fail(-ESPIPE);
    return descriptor(fd);
}

SYSCALL(read, int fd, void *buffer, size_t size)
{
    struct file *file = descriptor(fd);
    return move_at(file, transfer_of_buffer(buffer, size), CURRENT_POSITION, false);
}

SYSCALL(write, int fd, const void *buffer, size_t size)
{
    struct file *file = descriptor(fd);
    return move_at(file, transfer_of_buffer(buffer, size), CURRENT_POSITION, true);
}

SYSCALL(pread64, int fd, void *buffer, size_t size, long position)
{
    struct file *file = positioned(fd, position);
    return move_at(file, transfer_of_buffer(buffer, size), position, false);
}

SYSCALL(pwrite64, int fd, const void *buffer, size_t size, long position)
{
    struct file *file = positioned(fd, position);
    return move_at(file, transfer_of_buffer(buffer, size), position, true);
}

static long move_vector(int fd, const struct iovec *vector, unsigned count, long position,
                        int flags, bool writes)
{
    struct file *file = position == CURRENT_POSITION ? descriptor(fd) : positioned(fd, position);
    if (!(writes ? file_can_write(file) : file_can_read(file)))
        return -EBADF;
    if (!(writes ? file->operations->write : file->operations->read))
        return -EINVAL;
    struct transfer transfer = transfer_of_vector(vector, count);
    if (!transfer.size)
        return 0;
    if (flags & ~KNOWN_FLAGS || (flags & RWF_APPEND && flags & NEVER_APPEND))
        return flags & ~KNOWN_FLAGS ? -EOPNOTSUPP : -EINVAL;
    transfer.flags = flags & RWF_NOWAIT ? MSG_DONTWAIT : 0;
    transfer.appends = flags & RWF_APPEND;
    transfer.overwrites = flags & NEVER_APPEND;
    return move_at(file, transfer, position, writes);
}

SYSCALL(readv, int fd, const struct iovec *vector, unsigned count)
{
    return move_vector(fd, vector, count, CURRENT_POSITION, 0, false);
}

SYSCALL(writev, int fd, const struct iovec *vector, unsigned count)
{
    return move_vector(fd, vector, count, CURRENT_POSITION, 0, true);
}

SYSCALL(preadv, int fd, const struct iovec *vector, unsigned count, long position)
{
    return position < 0 ? -EINVAL : move_vector(fd, vector, count, position, 0, false);
}

SYSCALL(pwritev, int fd, const struct iovec *vector, unsigned count, long position)
{
    return position < 0 ? -EINVAL : move_vector(fd, vector, count, position, 0, true);
}

SYSCALL(preadv2, int fd, const struct iovec *vector, unsigned count, long position, long high,
        int flags)
{
    (void)high;
    return move_vector(fd, vector, count, position, flags, false);
}

SYSCALL(pwritev2, int fd, const struct iovec *vector, unsigned count, long position, long high,
        int flags)
{
    (void)high;
    return move_vector(fd, vector, count, position, flags, true);
}

SYSCALL(lseek, int fd, long offset, unsigned whence)
{
    struct file *file = descriptor(fd);
    if (whence > SEEK_HOLE)
        return -EINVAL;
    return file->operations->seek ? file->operations->seek(file, offset, whence) : -ESPIPE;
}

/* Bytes that go to another process are only counted, so they need not be known. */
static long send_chunk(struct file *to, struct file *from, uint64_t position, size_t size,
                       int flags)
{
    static uint8_t chunk[SENDFILE_CHUNK];
    struct transfer transfer = transfer_of_kernel(chunk, MIN(size, sizeof chunk));
    transfer.position = position;
    long result = to->stream ? INCONCLUSIVE : file_read(from, &transfer);
    if (result == INCONCLUSIVE && inode_is(from->inode, S_IFREG) &&
        (to->stream || inode_is(to->inode, S_IFREG))) {
        uint64_t end = content_size(from->inode);
        result = MIN(size, end - MIN(position, end));
        transfer.buffer = NULL;
    }
    transfer = transfer_of_kernel(transfer.buffer, must(result));
    transfer.flags = flags;
    transfer.is_spliced = true;
    return result ? move_at(to, transfer, CURRENT_POSITION, true) : 0;
}

SYSCALL(sendfile, int to_fd, int from_fd, long *given_position, size_t size)
{
    struct file *from = descriptor(from_fd);
    if (!file_can_read(from))
        return -EBADF;
    if (given_position && !from->operations->has_positions)
        return -ESPIPE;
    long position = given_position ? FETCH(given_position) : (long)from->position, done = 0;
    if (position < 0 || (long)size < 0)
        return -EINVAL;
    struct file *to = descriptor(to_fd);
    if (!file_can_write(to))
        return -EBADF;
    if (from->inode == kernel.anonymous || to->inode == kernel.anonymous ||
        !inode_is(from->inode, S_IFREG))
        return inode_is(to->inode, S_IFIFO) || inode_is(from->inode, S_IFCHR) || !size
                   ? INCONCLUSIVE
                   : -EINVAL;
    /* The recorder refuses it for the user's own stdout, whose bytes it has to see. */
    if (to->console || (to->flags & O_APPEND && !inode_is(to->inode, S_IFIFO)))
        return -EINVAL;
    size = MIN(size, kernel.outside.transferred ?: TRANSFER_LIMIT);
    for (long result = 1; (size_t)done < size && result > 0; done += MAX(result, 0)) {
        result = send_chunk(to, from, position + done, size - done, done ? MSG_DONTWAIT : 0);
        if (result < 0 && !done)
            return result;
    }
    if (given_position)
        STORE(given_position, position + done);
    else
        from->position += done;
    return done;
}

/* Whatever has been written is as good as on the disk. */
SYSCALL(fsync, int fd)
{
    const struct inode *inode = descriptor(fd)->inode;
    bool is_on_disk =
        inode_is(inode, S_IFREG) || inode_is(inode, S_IFDIR) || inode_is(inode, S_IFBLK);
    return is_on_disk && !inode->proc_kind ? 0 : -EINVAL;
}

SYSCALL(fdatasync, int fd)
{
    return answer_fsync(fd);
}

SYSCALL(syncfs, int fd)
{
    descriptor(fd);
    return 0;
}

SYSCALL(sync, void)
{
    return 0;
}

SYSCALL(sync_file_range, int fd, long offset, long size, unsigned flags)
{
    long result = answer_fsync(fd) ? -ESPIPE : 0;
    return flags >= 2 * SYNC_FILE_RANGE_WAIT_AFTER || offset < 0 || size < 0 ? -EINVAL : result;
}

SYSCALL(fadvise64, int fd, long offset, long size, unsigned advice)
{
    (void)offset;
    if (inode_is(descriptor(fd)->inode, S_IFIFO))
        return -ESPIPE;
    return size < 0 || advice > POSIX_FADV_NOREUSE ? -EINVAL : 0;
}

SYSCALL(readahead, int fd)
{
    const struct file *file = descriptor(fd);
    return !file_can_read(file) ? -EBADF : inode_is(file->inode, S_IFREG) ? 0 : -EINVAL;
}
