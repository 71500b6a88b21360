/* What all kinds of file have in common. */
#include "model/fs/file.h"

#include <sys/socket.h>

#include "model/fs/locks.h"
#include "model/fs/notify.h"
#include "model/proc/signals.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

#define OPEN_ONLY_FLAGS (O_CLOEXEC | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC)

struct file *file_new(const struct file_operations *operations, struct inode *inode, int flags,
                      void *data)
{
    struct file *file = kernel_allocate(sizeof *file);
    file->operations = operations;
    file->inode = inode;
    file->flags = flags & ~OPEN_ONLY_FLAGS;
    file->data = data;
    return file;
}

void file_release(struct file *file)
{
    if (--file->references)
        return;
    if (file->flags & O_ASYNC)
        file_set_async(file, false);
    locks_release(file->inode, file);
    if (file->operations->release)
        file->operations->release(file);
    if (!(file->flags & O_PATH))
        notify(file->inode, file_dentry(file),
               file_can_write(file) ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
    wait_wake_all();
}

struct dentry *file_dentry(const struct file *file)
{
    return file->dentry ?: file->inode->dentry;
}

bool file_can_read(const struct file *file)
{
    return !(file->flags & (O_WRONLY | O_PATH));
}

bool file_can_write(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

long file_read(struct file *file, struct transfer *transfer)
{
    if (!file_can_read(file))
        return -EBADF;
    long result = file->operations->read ? file->operations->read(file, transfer) : -EINVAL;
    if (result > 0)
        notify(file->inode, file_dentry(file), IN_ACCESS);
    return result;
}

static void show_start(const struct file *file, const struct transfer *transfer)
{
    uint8_t start[MODEL_START_SHOWN];
    size_t size = MIN(transfer->size, sizeof start);
    transfer_fetch(transfer, 0, start, size);
    kernel.hooks->wrote((struct bytes){start, size},
                        inode_is(file->inode, S_IFSOCK) && (file->stream || !kernel.tree_began));
}

long file_write(struct file *file, struct transfer *transfer)
{
    if (!file_can_write(file))
        return -EBADF;
    transfer_limit(transfer);
    long result = file->operations->write ? file->operations->write(file, transfer) : -EINVAL;
    if (result <= 0)
        return result;
    kernel.stalls = 0;
    if (kernel.hooks->wrote && !transfer->is_kernels)
        show_start(file, transfer);
    notify(file->inode, file_dentry(file), IN_MODIFY);
    return result;
}

struct readiness file_poll(struct file *file, uint32_t wanted)
{
    if (!file->operations->poll)
        return (struct readiness){READABLE | WRITABLE, 0};
    struct readiness ready = file->operations->poll(file, wanted);
    if (kernel.outside.reports_readiness && file_is_raced(file))
        ready.events = file->reported_events;
    return ready;
}

long file_seek_nowhere(struct file *file, long offset, int whence)
{
    (void)file, (void)offset, (void)whence;
    return 0;
}

long file_would_block(const struct file *file, int message_flags, uint64_t timeout)
{
    bool returns = file->flags & O_NONBLOCK || message_flags & MSG_DONTWAIT;
    return wait_at_most(returns ? 0 : timeout) ?: -EAGAIN;
}

long file_finish_write(const struct file *file, const struct transfer *transfer, uint64_t timeout)
{
    long done = current_task->wait.done;
    bool is_over = (size_t)done == transfer->size || (done && transfer->is_spliced);
    long result = is_over ? done : file_would_block(file, transfer->flags, timeout);
    if (result == BLOCKED)
        return result;
    current_task->wait.done = 0;
    return done ?: result;
}

bool file_is_raced(const struct file *file)
{
    /* Time and signals come from outside too. */
    return file->stream || tasks_are_many() || file->operations->depends_on_outside;
}

uint64_t wakeups_stamp(struct wakeups wakeups, uint32_t wanted)
{
    return wakeups.all + (wanted & (READABLE | POLLPRI) ? wakeups.readers : 0) +
           (wanted & WRITABLE ? wakeups.writers : 0);
}

static void send_io_signal(const struct file *file, int code)
{
    int fd = 0, owner = file->owner.pid;
    const struct descriptor_table *table = &current_process->descriptors;
    while ((uint32_t)fd < table->size && table->slots[fd].file != file)
        fd++;
    siginfo_t info = {.si_signo = file->signal ?: SIGIO,
                      .si_code = file->signal ? code : SI_KERNEL};
    if (file->signal) {
        info.si_band = code == POLL_IN ? READABLE : WRITABLE | POLLWRBAND;
        info.si_fd = fd;
    }
    if (file->owner.type == F_OWNER_TID && task_find(owner))
        signals_send(&info, task_find(owner));
    else if ((uint32_t)owner ==
             (file->owner.type == F_OWNER_PGRP ? current_process->group : current_process->pid))
        signals_send(&info, NULL);
}

static void wake(const struct inode *inode, bool (*is_for)(const struct file *), int code)
{
    wait_wake_all();
    for (const struct file *file = kernel.async_files; file; file = file->next_async)
        if (file->inode == inode && is_for(file))
            send_io_signal(file, code);
}

void file_wake_readers(const struct inode *inode, struct wakeups *wakeups)
{
    wakeups->readers++;
    wake(inode, file_can_read, POLL_IN);
}

void file_wake_writers(const struct inode *inode, struct wakeups *wakeups)
{
    wakeups->writers++;
    wake(inode, file_can_write, POLL_OUT);
}

void file_set_async(struct file *file, bool is_on)
{
    struct file **link = &kernel.async_files;
    while (*link && *link != file)
        link = &(*link)->next_async;
    if (*link && !is_on)
        *link = file->next_async;
    else if (!*link && is_on)
        *link = file, file->next_async = NULL;
    file->flags = (file->flags & ~O_ASYNC) | (is_on ? O_ASYNC : 0);
}
