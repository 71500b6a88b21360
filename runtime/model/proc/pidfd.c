/* A pidfd is readable once its process has ended. */
#include "model/proc/pidfd.h"

#include <sys/wait.h>

#include "model/fs/descriptors.h"
#include "model/sched/wait.h"

static bool has_ended(const struct process *process)
{
    for (uint32_t i = 0; !process->next && i < kernel.world->child_change_count; i++) {
        const struct message *change = &kernel.world->child_changes[i];
        int status = *(const int *)change->data;
        if (change->value != process->pid || WIFSTOPPED(status) || WIFCONTINUED(status))
            continue;
        if (change->arrival <= kernel.horizon)
            return true;
        wait_for_message(change);
    }
    return process->has_ended;
}

static struct readiness poll_process(struct file *file, uint32_t wanted)
{
    bool is_ready = has_ended(file->data);
    return (void)wanted, (struct readiness){is_ready ? READABLE : 0, is_ready};
}

static const struct file_operations operations = {
    .name = "[pidfd]", .poll = poll_process, .depends_on_outside = true};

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
