/* A pidfd is readable once its process has ended. */
#include "model/proc/pidfd.h"

#include "model/fs/descriptors.h"

static struct readiness poll_process(struct file *file, uint32_t wanted)
{
    const struct process *process = file->data;
    return (void)wanted, (struct readiness){process->has_ended ? READABLE : 0, process->has_ended};
}

static const struct file_operations operations = {.name = "[pidfd]", .poll = poll_process};

int pidfd_add(struct process *process, int flags)
{
    return descriptor_add_anonymous(&operations, O_RDWR | O_CLOEXEC | flags, process);
}

struct process *pidfd_process(int fd)
{
    const struct file *file = descriptor(fd);
    /* A recorded one stands for a process outside the model. */
    if (file->operations != &operations)
        kernel_fail(file->stream || inode_is(file->inode, S_IFDIR) ? INCONCLUSIVE : -EBADF);
    return file->data;
}
