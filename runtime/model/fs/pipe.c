/* A pipe is a ring of pages in Linux. The model fills pages alike, so it is full when that is. */
#include "model/fs/pipe.h"

#include <sys/ioctl.h>

#include "model/fs/descriptors.h"
#include "model/fs/queue.h"
#include "model/fs/stream.h"
#include "model/proc/credentials.h"
#include "model/proc/signals.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

#define DEFAULT_PAGES 16
#define UNPRIVILEGED_SIZE (1024 * 1024U)
#define LARGEST_SIZE (1U << 31)

struct pipe {
    struct queue queue;
    struct wakeups wakeups;
    uint32_t pages;
    uint32_t readers, writers;
    uint32_t readers_opened, writers_opened;
    uint64_t bytes_read;
};

/* How many had opened the other end when this one was opened. */
#define OTHERS_AT_OPENING(file) ((uint32_t)(uint64_t)(file)->data)

static struct pipe *pipe_of(struct inode *inode)
{
    return inode->pipe = inode->pipe ?: NEW(struct pipe, .pages = DEFAULT_PAGES);
}

static long read_pipe(struct file *file, struct transfer *transfer)
{
    struct pipe *pipe = file->inode->pipe;
    if (tasks_are_many())
        transfer_limit(transfer);
    if (!transfer->size)
        return 0;
    if (!pipe->queue.first)
        return pipe->writers ? file_would_block(file, transfer->flags, FOREVER) : 0;
    bool was_full = pipe->queue.count >= pipe->pages;
    size_t done = queue_read(&pipe->queue, transfer);
    /* The rest of a packet is lost. */
    if (pipe->queue.first && pipe->queue.first->is_whole && pipe->queue.first->start)
        queue_pop(&pipe->queue);
    pipe->bytes_read += done;
    kernel.stalls = 0;
    if (was_full)
        file_wake_writers(file->inode, &pipe->wakeups);
    return done;
}

static long write_pipe(struct file *file, struct transfer *transfer)
{
    struct pipe *pipe = file->inode->pipe;
    uint64_t *done = &current_task->wait.done, before = *done, odd = transfer->size % PAGE;
    if (!transfer->size)
        return 0;
    if (!pipe->readers) {
        signals_raise(SIGPIPE);
        return *done ? (long)*done : -EPIPE;
    }
    if (!*done && odd && !transfer->is_spliced && queue_append(&pipe->queue, transfer, 0, odd))
        *done = odd;
    while (*done < transfer->size && (pipe->queue.count < pipe->pages || transfer_is_granted())) {
        size_t size = MIN(transfer->size - *done, PAGE);
        struct packet *packet =
            queue_push(&pipe->queue, transfer->is_spliced ? size : PAGE, transfer, *done, size);
        packet->is_whole = file->flags & O_DIRECT && !transfer->is_spliced;
        *done += size;
    }
    if (*done > before)
        file_wake_readers(file->inode, &pipe->wakeups);
    return file_finish_write(file, transfer, FOREVER);
}

static struct readiness poll_pipe(struct file *file, uint32_t wanted)
{
    const struct pipe *pipe = file->inode->pipe;
    uint32_t events = 0;
    if (file_can_read(file)) {
        bool had_writer = !file->inode->dentry || pipe->writers_opened != OTHERS_AT_OPENING(file);
        events |= (pipe->queue.first ? READABLE : 0) | (!pipe->writers && had_writer ? POLLHUP : 0);
    }
    if (file_can_write(file))
        events |= (pipe->queue.count < pipe->pages ? WRITABLE : 0) | (pipe->readers ? 0 : POLLERR);
    return (struct readiness){events, wakeups_stamp(pipe->wakeups, wanted)};
}

static long control_pipe(struct file *file, uint32_t request, void *argument)
{
    if (request != FIONREAD)
        return -ENOTTY;
    STORE((int *)argument, file->inode->pipe->queue.bytes);
    return 0;
}

static void release_pipe(struct file *file)
{
    struct pipe *pipe = file->inode->pipe;
    pipe->readers -= file_can_read(file);
    pipe->writers -= file_can_write(file);
    if (!pipe->readers && !pipe->writers) {
        queue_clear(&pipe->queue);
        pipe->pages = DEFAULT_PAGES;
    } else if (!pipe->readers || !pipe->writers) {
        pipe->wakeups.all++;
        (pipe->readers ? file_wake_readers : file_wake_writers)(file->inode, &pipe->wakeups);
    }
}

/* A pipe that only the process itself used when it was recorded stays its own. */
static void share_pipe(struct file *file)
{
    if (node_has(file->node, NODE_OWN) || (!file->node && file->inode->dentry))
        return;
    file->operations = &stream_operations;
    file->stream = stream_of(file->node);
    stream_skip(file->stream, file_can_read(file) ? file->inode->pipe->bytes_read : 0);
    for (uint32_t fd = 0; fd < current_process->descriptors.size; fd++) {
        struct file *other = descriptor_find(fd);
        if (other && other->inode == file->inode && other->operations->share)
            share_pipe(other);
    }
}

static const struct file_operations pipe_operations = {.read = read_pipe,
                                                       .write = write_pipe,
                                                       .poll = poll_pipe,
                                                       .ioctl = control_pipe,
                                                       .share = share_pipe,
                                                       .release = release_pipe};

static struct file *open_end(struct inode *inode, int flags)
{
    struct pipe *pipe = pipe_of(inode);
    bool reads = (flags & O_ACCMODE) == O_RDONLY;
    uint64_t others =
        reads ? pipe->writers_opened - !!pipe->writers : pipe->readers_opened - !!pipe->readers;
    struct file *file = file_new(&pipe_operations, inode, flags, (void *)others);
    pipe->readers += file_can_read(file);
    pipe->readers_opened += file_can_read(file);
    pipe->writers += file_can_write(file);
    pipe->writers_opened += file_can_write(file);
    wait_wake_all();
    return file;
}

struct file *pipe_open(struct inode *inode, int flags)
{
    if ((flags & O_ACCMODE) == O_ACCMODE || flags & O_DIRECT)
        kernel_fail(-EINVAL);
    if (inode->node && !node_has(inode->node, NODE_OWN))
        return stream_open(inode, inode->node, flags);
    if (inode->dentry && (flags & (O_ACCMODE | O_NONBLOCK)) == (O_WRONLY | O_NONBLOCK) &&
        !pipe_of(inode)->readers)
        kernel_fail(-ENXIO);
    return open_end(inode, flags);
}

bool pipe_awaits_other_end(struct file *file)
{
    if (file->operations != &pipe_operations || !file->inode->dentry || file->flags & O_NONBLOCK ||
        (file->flags & O_ACCMODE) == O_RDWR)
        return false;
    const struct pipe *pipe = file->inode->pipe;
    if (OTHERS_AT_OPENING(file) !=
        (file_can_read(file) ? pipe->writers_opened : pipe->readers_opened))
        return false;
    file->references += !current_task->wait.held;
    current_task->wait.held = file;
    return true;
}

size_t pipe_bytes(const struct file *file)
{
    return file->operations == &pipe_operations ? file->inode->pipe->queue.bytes : 0;
}

SYSCALL(pipe2, int *fds, int flags)
{
    if (flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT))
        return flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_EXCL) ? -EINVAL : INCONCLUSIVE;
    int pair[2] = {descriptor_free_from(0)};
    pair[1] = descriptor_free_from(pair[0] + 1);
    store(fds, pair, sizeof pair);
    struct inode *inode = inode_new(S_IFIFO | 0600, NULL);
    const struct node *node = node_claim(SYS_pipe, 0, 0, 0);
    for (int i = 0; i < 2; i++) {
        struct file *end = open_end(inode, i ? O_WRONLY | flags : O_RDONLY | (flags & ~O_DIRECT));
        end->node = node && i ? &plan->nodes[node->peer] : node;
        descriptor_install(pair[i], end, flags & O_CLOEXEC);
    }
    return 0;
}

SYSCALL(pipe, int *fds)
{
    return answer_pipe2(fds, 0);
}

long pipe_control(struct file *file, int command, uint32_t size)
{
    if (!inode_is(file->inode, S_IFIFO))
        return -EBADF;
    struct pipe *pipe = pipe_of(file->inode);
    if (command == F_SETPIPE_SZ) {
        uint64_t pages = 1;
        while (pages * PAGE < size)
            pages *= 2;
        if (size > LARGEST_SIZE)
            return -EINVAL;
        if (pages > pipe->pages && pages * PAGE > UNPRIVILEGED_SIZE && !capable(CAP_SYS_RESOURCE))
            return -EPERM;
        if (pages < pipe->queue.count)
            return -EBUSY;
        pipe->pages = pages;
        file_wake_writers(file->inode, &pipe->wakeups);
    }
    return (long)pipe->pages * PAGE;
}
