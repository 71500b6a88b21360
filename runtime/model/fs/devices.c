/* /dev/null, /dev/zero, /dev/full and the random devices, and the way to the others. */
#include "model/fs/devices.h"

#include <linux/random.h>

#include "model/fs/pty.h"
#include "model/fs/stream.h"
#include "model/fs/terminal.h"
#include "model/recall.h"

#define DEVICE(major, minor) ((major) << 8 | (minor))

static long read_nothing(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return 0;
}

static long read_zeros(struct file *file, struct transfer *transfer)
{
    (void)file;
    transfer_zero(transfer, 0, transfer->size);
    return transfer->size;
}

static long read_random(struct file *file, struct transfer *transfer)
{
    return stream_read_random(file->data, transfer);
}

static long write_away(struct file *file, struct transfer *transfer)
{
    (void)file;
    return transfer->size;
}

static long write_to_full(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return -ENOSPC;
}

static long control_random(struct file *file, uint32_t request, void *argument)
{
    (void)file, (void)argument;
    return _IOC_TYPE(request) == 'R' ? recall() : -EINVAL;
}

#define MEMORY_DEVICE(...) {.seek = file_seek_nowhere, .has_positions = true, __VA_ARGS__}

static const struct file_operations null = MEMORY_DEVICE(.read = read_nothing, .write = write_away),
                                    zero = MEMORY_DEVICE(.read = read_zeros, .write = write_away),
                                    full =
                                        MEMORY_DEVICE(.read = read_zeros, .write = write_to_full),
                                    random = MEMORY_DEVICE(.read = read_random, .write = write_away,
                                                           .ioctl = control_random);

bool device_is_zero(const struct inode *inode)
{
    return inode_is(inode, S_IFCHR) && inode->status.st_rdev == DEVICE(1, 5);
}

struct file *device_open(struct inode *inode, int flags)
{
    switch (inode->status.st_rdev) {
    case DEVICE(1, 3):
        return file_new(&null, inode, flags, NULL);
    case DEVICE(1, 5):
        return file_new(&zero, inode, flags, NULL);
    case DEVICE(1, 7):
        return file_new(&full, inode, flags, NULL);
    case DEVICE(1, 8):
    case DEVICE(1, 9):
        return file_new(&random, inode, flags, stream_of(inode->node));
    case DEVICE(5, 2):
        if (!inode->node || node_has(inode->node, NODE_OWN))
            return pty_open_master(inode, flags);
    }
    if (pty_is_slave(inode))
        return pty_open_slave(inode, flags);
    /* A kernel may lack any driver, so a device that the recording never opened has none. */
    bool is_terminal =
        inode->status.st_rdev == DEVICE(5, 0) || inode->status.st_rdev >> 8 == SLAVE_MAJOR;
    if (!inode->node || node_has(inode->node, NODE_NEVER_OPENED))
        kernel_fail(inode->is_vague || (is_terminal && terminal_is_inherited()) ? INCONCLUSIVE
                                                                                : -ENXIO);
    return node_has(inode->node, NODE_TERMINAL) ? terminal_open(inode, flags)
                                                : stream_open(inode, inode->node, flags);
}

SYSCALL(getrandom, void *buffer, size_t size, unsigned flags)
{
    if (flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) ||
        (flags & GRND_RANDOM && flags & GRND_INSECURE))
        return -EINVAL;
    struct transfer transfer = transfer_of_buffer(buffer, size);
    transfer_limit(&transfer);
    return stream_read_random(stream_of_node(kernel.world->random_node), &transfer);
}
