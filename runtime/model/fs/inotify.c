/* inotify's descriptors and watches. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/notify.h"
#include "model/fs/stream.h"
#include "model/sched/wait.h"

#define WATCH_FLAGS                                                                                \
    (IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR | IN_DONT_FOLLOW |       \
     IN_EXCL_UNLINK | IN_MASK_CREATE | IN_MASK_ADD | IN_ISDIR | IN_ONESHOT)

static long read_events(struct file *file, struct transfer *transfer)
{
    struct queue *events = &((struct inotify *)file->data)->events;
    size_t done = 0;
    if (file->stream)
        return stream_operations.read(file, transfer);
    if (!events->first)
        return file_would_block(file, transfer->flags, FOREVER);
    for (; events->first && done + events->first->end <= transfer->size; queue_pop(events)) {
        transfer_store(transfer, done, events->first->data, events->first->end);
        done += events->first->end;
    }
    return done ? (long)done : -EINVAL;
}

static struct readiness poll_events(struct file *file, uint32_t wanted)
{
    const struct inotify *inotify = file->data;
    return file->stream
               ? stream_operations.poll(file, wanted)
               : (struct readiness){inotify->events.first ? READABLE : 0, inotify->wakeups};
}

static long control_events(struct file *file, uint32_t request, void *argument)
{
    if (request != FIONREAD || file->stream)
        return file->stream ? stream_operations.ioctl(file, request, argument) : -ENOTTY;
    STORE((int *)argument, ((struct inotify *)file->data)->events.bytes);
    return 0;
}

static void release_watches(struct file *file)
{
    struct inotify *inotify = file->data;
    while (inotify->watches)
        watch_remove(inotify->watches);
    queue_clear(&inotify->events);
}

static const struct file_operations operations = {.name = "inotify",
                                                  .read = read_events,
                                                  .poll = poll_events,
                                                  .seek = file_seek_nowhere,
                                                  .ioctl = control_events,
                                                  .release = release_watches};

SYSCALL(inotify_init1, int flags)
{
    if (flags & ~(IN_CLOEXEC | IN_NONBLOCK))
        return -EINVAL;
    int fd = descriptor_add_anonymous(&operations, O_RDONLY | flags,
                                      kernel_allocate(sizeof(struct inotify)));
    struct file *file = descriptor(fd);
    /* Recorded events may be other processes' doing, so those take the place of the model's. */
    file->node = node_claim(SYS_inotify_init, 0, 0, 0);
    if (file->node && file->node->message_count && !node_has(file->node, NODE_OWN))
        file->stream = stream_of(file->node);
    return fd;
}

SYSCALL(inotify_init, void)
{
    return answer_inotify_init1(0);
}

static struct inotify *inotify_of(int fd)
{
    if (descriptor(fd)->operations != &operations)
        kernel_fail(-EINVAL);
    return descriptor(fd)->data;
}

SYSCALL(inotify_add_watch, int fd, const char *path, uint32_t mask)
{
    if (!mask || mask & ~WATCH_FLAGS || (mask & IN_MASK_ADD && mask & IN_MASK_CREATE))
        return -EINVAL;
    struct inotify *inotify = inotify_of(fd);
    struct inode *inode =
        lookup_at(AT_FDCWD, path, mask & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
    if (mask & IN_ONLYDIR && !inode_is(inode, S_IFDIR))
        return -ENOTDIR;
    must(inode_permission(inode, R_OK));
    struct watch *watch = inode->watches;
    while (watch && watch->owner != inotify)
        watch = watch->next_of_inode;
    if (watch && mask & IN_MASK_CREATE)
        return -EEXIST;
    if (!watch)
        watch = inode->watches = inotify->watches = NEW(
            struct watch, inode->watches, inotify->watches, inotify, inode, ++inotify->last_id, 0);
    watch->mask = mask | (mask & IN_MASK_ADD ? watch->mask : 0);
    return watch->id;
}

SYSCALL(inotify_rm_watch, int fd, uint32_t id)
{
    struct watch *watch = inotify_of(fd)->watches;
    while (watch && watch->id != id)
        watch = watch->next_of_owner;
    return watch ? (watch_remove(watch), 0) : -EINVAL;
}
