/* Copying and closing descriptors. */
#include "model/fs/descriptors.h"

#include <linux/close_range.h>

#include "model/fs/locks.h"
#include "model/proc/tree.h"

#define FIRST_SIZE 16
/* The kernel's fs.nr_open. */
#define DESCRIPTOR_LIMIT (1024 * 1024U)

#define TABLE (&current_process->descriptors)

struct file *descriptor_find(int fd)
{
    return (uint32_t)fd < TABLE->size ? TABLE->slots[fd].file : NULL;
}

struct file *descriptor_raw(int fd)
{
    struct file *held = current_task->wait.held;
    struct file *file = held && fd == (int)current->context.rdi ? held : descriptor_find(fd);
    if (!file)
        kernel_fail(-EBADF);
    return file;
}

struct file *descriptor(int fd)
{
    struct file *file = descriptor_raw(fd);
    if (file->flags & O_PATH)
        kernel_fail(-EBADF);
    return file;
}

static uint64_t limit(void)
{
    return MIN(current_process->limits[RLIMIT_NOFILE].rlim_cur, DESCRIPTOR_LIMIT);
}

int descriptor_free_from(uint32_t lowest)
{
    uint32_t fd = MAX(lowest, TABLE->first_free);
    while (descriptor_find(fd))
        fd++;
    if (fd >= limit())
        kernel_fail(-EMFILE);
    if (lowest <= TABLE->first_free)
        TABLE->first_free = fd;
    return fd;
}

static void make_room(uint32_t fd)
{
    if (fd < TABLE->size)
        return;
    if (fd >= DESCRIPTOR_LIMIT)
        kernel_fail(INCONCLUSIVE);
    uint32_t size = MAX(2 * fd, FIRST_SIZE);
    TABLE->slots = memcpy(kernel_allocate(size * sizeof *TABLE->slots), TABLE->slots,
                          TABLE->size * sizeof *TABLE->slots);
    TABLE->size = size;
}

static void empty(uint32_t fd)
{
    TABLE->slots[fd].file = NULL;
    TABLE->first_free = MIN(TABLE->first_free, fd);
}

void descriptor_close(int fd)
{
    struct file *file = descriptor_find(fd);
    if (!file)
        return;
    empty(fd);
    if (!(file->flags & O_PATH))
        locks_release(file->inode, current_process);
    file_release(file);
}

int descriptor_install(int fd, struct file *file, bool closes_on_exec)
{
    make_room(fd);
    file->references++;
    descriptor_close(fd);
    TABLE->slots[fd] = (struct descriptor){file, closes_on_exec};
    return fd;
}

int descriptor_add(struct file *file, int flags)
{
    return descriptor_install(descriptor_free_from(0), file, flags & O_CLOEXEC);
}

int descriptor_add_anonymous(const struct file_operations *operations, int flags, void *data)
{
    return descriptor_add(file_new(operations, inode_anonymous(), flags, data), flags);
}

void descriptors_follow_rename(const struct inode *inode, const struct dentry *from,
                               struct dentry *to)
{
    FOR_EACH_PROCESS(process) {
        for (uint32_t fd = 0; fd < process->descriptors.size; fd++) {
            struct file *file = process->descriptors.slots[fd].file;
            if (file && file->inode == inode && file->dentry == from)
                file->dentry = to;
        }
    }
}

void descriptor_renumber(int fd, int new_fd)
{
    make_room(new_fd);
    struct descriptor moved = TABLE->slots[fd], other = TABLE->slots[new_fd];
    empty(fd);
    TABLE->slots[fd] = other;
    TABLE->slots[new_fd] = moved;
}

void descriptors_close_on_exec(void)
{
    for (uint32_t fd = 0; fd < TABLE->size; fd++)
        if (TABLE->slots[fd].closes_on_exec)
            descriptor_close(fd);
}

void descriptors_copy(struct descriptor_table *copy)
{
    *copy = *TABLE;
    copy->slots = kernel_copy(TABLE->slots, TABLE->size * sizeof *TABLE->slots);
    for (uint32_t fd = 0; fd < copy->size; fd++)
        if (copy->slots[fd].file)
            copy->slots[fd].file->references++;
}

void descriptors_share(void)
{
    for (uint32_t fd = 0; fd < TABLE->size; fd++) {
        struct file *file = TABLE->slots[fd].file;
        if (file && file->operations->share)
            file->operations->share(file);
    }
}

SYSCALL(close, int fd)
{
    descriptor_raw(fd);
    descriptor_close(fd);
    return 0;
}

SYSCALL(close_range, uint32_t first, uint32_t last, uint32_t flags)
{
    if (first > last || flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE))
        return -EINVAL;
    if (flags & CLOSE_RANGE_UNSHARE && current_task->next != current_task)
        return INCONCLUSIVE;
    for (uint32_t fd = first; fd <= last && fd < TABLE->size; fd++)
        if (flags & CLOSE_RANGE_CLOEXEC)
            TABLE->slots[fd].closes_on_exec = true;
        else
            descriptor_close(fd);
    return 0;
}

SYSCALL(dup, int fd)
{
    return descriptor_add(descriptor_raw(fd), 0);
}

SYSCALL(dup3, int fd, uint32_t new_fd, int flags)
{
    if (flags & ~O_CLOEXEC || (uint32_t)fd == new_fd)
        return -EINVAL;
    return new_fd >= limit() ? -EBADF : descriptor_install(new_fd, descriptor_raw(fd), flags);
}

SYSCALL(dup2, int fd, int new_fd)
{
    return fd == new_fd && descriptor_raw(fd) ? fd : answer_dup3(fd, new_fd, 0);
}
