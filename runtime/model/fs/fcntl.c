/* fcntl, flock and ioctl. */
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "intercept/signals.h"
#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/locks.h"
#include "model/proc/tree.h"
#include "model/fs/pipe.h"
#include "model/mm/views.h"
#include "model/recall.h"
#include "model/sched/wait.h"

#define SETTABLE_FLAGS (O_APPEND | O_DIRECT | O_NOATIME | O_NONBLOCK)
#define ALL_SEALS 0x3f

static bool can_signal(const struct file *file)
{
    return file->operations->poll && file->inode != kernel.anonymous;
}

static long set_flags(struct file *file, int flags)
{
    if (flags & ~file->flags & O_NOATIME && !inode_is_ours(file->inode))
        return -EPERM;
    if (flags & O_DIRECT && !inode_is(file->inode, S_IFREG) && !inode_is(file->inode, S_IFIFO) &&
        !inode_is(file->inode, S_IFBLK))
        return -EINVAL;
    file->flags = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);
    if (can_signal(file))
        file_set_async(file, flags & O_ASYNC);
    return 0;
}

static struct lock range_of(const struct file *file, struct flock given, bool is_of_file)
{
    if ((unsigned)given.l_whence > SEEK_END)
        kernel_fail(-EINVAL);
    long start = given.l_whence == SEEK_CUR ? (long)file->position
                 : given.l_whence == SEEK_END && inode_is(file->inode, S_IFREG)
                     ? (long)content_size(file->inode)
                     : 0;
    if (__builtin_add_overflow(start, given.l_start, &start))
        kernel_fail(-EOVERFLOW);
    if (start < 0 || (given.l_len < 0 && start + given.l_len < 0))
        kernel_fail(-EINVAL);
    if (given.l_len > 0 && given.l_len - 1 > INT64_MAX - start)
        kernel_fail(-EOVERFLOW);
    if ((unsigned)given.l_type > F_UNLCK)
        kernel_fail(-EINVAL);
    return (struct lock){.owner = is_of_file ? (const void *)file : current_process,
                         .first = start + MIN(given.l_len, 0),
                         .last = given.l_len ? start + MAX(given.l_len, 0) - 1 : INT64_MAX,
                         .type = given.l_type};
}

static long test_lock(const struct file *file, struct flock *address, bool is_of_file)
{
    struct flock answer = FETCH(address);
    struct lock wanted = range_of(file, answer, is_of_file);
    if (wanted.type == F_UNLCK || (is_of_file && answer.l_pid))
        return -EINVAL;
    const struct lock *lock = locks_conflict(file->inode, &wanted);
    answer.l_type = lock ? lock->type : F_UNLCK;
    if (lock) {
        answer.l_whence = SEEK_SET;
        answer.l_start = lock->first;
        answer.l_len = lock->last == INT64_MAX ? 0 : lock->last - lock->first + 1;
        answer.l_pid = -1;
        FOR_EACH_PROCESS(process)
            answer.l_pid = lock->owner == process ? (int)process->pid : answer.l_pid;
    }
    store(address, &answer, sizeof answer);
    return 0;
}

static long take_lock(struct inode *inode, struct lock wanted, bool waits)
{
    if (locks_conflict(inode, &wanted))
        return waits ? BLOCKED : (wait_not(), -EAGAIN);
    locks_set(inode, wanted);
    return 0;
}

static long set_lock(const struct file *file, struct flock given, bool is_of_file, bool waits)
{
    struct lock wanted = range_of(file, given, is_of_file);
    if ((wanted.type == F_RDLCK && !file_can_read(file)) ||
        (wanted.type == F_WRLCK && !file_can_write(file)))
        return -EBADF;
    return is_of_file && given.l_pid ? -EINVAL : take_lock(file->inode, wanted, waits);
}

SYSCALL(flock, int fd, int command)
{
    int kind = command & ~LOCK_NB;
    if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN)
        return -EINVAL;
    struct file *file = descriptor(fd);
    struct lock wanted = {.owner = file, .last = INT64_MAX, .type = F_UNLCK, .is_flock = true};
    if (kind != LOCK_UN && !file_can_read(file) && !file_can_write(file))
        return -EBADF;
    /* Converting a lock is not atomic: the old one goes first. */
    for (const struct lock *lock = file->inode->locks; lock; lock = lock->next) {
        if (lock->is_flock && lock->owner == file) {
            locks_set(file->inode, wanted);
            break;
        }
    }
    wanted.type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
    return take_lock(file->inode, wanted, !(command & LOCK_NB));
}

static long add_seals(const struct file *file, unsigned seals)
{
    struct content *content = &file->inode->content;
    if (!file_can_write(file))
        return -EPERM;
    if (seals & ~ALL_SEALS || !inode_is(file->inode, S_IFREG) || !content->is_sealable)
        return -EINVAL;
    if (content->seals & F_SEAL_SEAL)
        return -EPERM;
    if (seals & ~content->seals & F_SEAL_WRITE && views_may_write(file->inode))
        return -EBUSY;
    content->seals |= seals;
    return 0;
}

static long set_owner(struct file *file, struct f_owner_ex owner)
{
    if (owner.type != F_OWNER_TID && owner.type != F_OWNER_PID && owner.type != F_OWNER_PGRP)
        return -EINVAL;
    file->owner = owner;
    return 0;
}

static long control_file(struct file *file, int command, uint64_t value)
{
    switch (command) {
    case F_SETFL:
        return set_flags(file, value);
    case F_GETLK:
    case F_OFD_GETLK:
        return test_lock(file, (struct flock *)value, command == F_OFD_GETLK);
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return set_lock(file, FETCH((struct flock *)value), command >= F_OFD_SETLK,
                        command == F_SETLKW || command == F_OFD_SETLKW);
    case F_SETOWN:
        return set_owner(file, (int)value < 0 ? (struct f_owner_ex){F_OWNER_PGRP, -value}
                                              : (struct f_owner_ex){F_OWNER_PID, value});
    case F_GETOWN:
        return file->owner.type == F_OWNER_PGRP ? INCONCLUSIVE : file->owner.pid;
    case F_SETOWN_EX:
        return set_owner(file, FETCH((struct f_owner_ex *)value));
    case F_GETOWN_EX:
        return STORE((struct f_owner_ex *)value, file->owner), 0;
    case F_SETSIG:
        return (uint32_t)value > SIGNAL_LIMIT ? -EINVAL : (file->signal = value, 0);
    case F_GETSIG:
        return file->signal;
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
        return pipe_control(file, command, value);
    case F_NOTIFY:
        /* Without any event it only cancels, and the model never has anything to cancel. */
        return (uint32_t)value & ~DN_MULTISHOT ? recall() : 0;
    case F_ADD_SEALS:
        return add_seals(file, value);
    case F_GET_SEALS:
        if (inode_is(file->inode, S_IFREG) && file->inode->content.is_sealable)
            return file->inode->content.seals;
        return recall() >= 0 ? recall() : -EINVAL;
    default:
        return recall();
    }
}

SYSCALL(fcntl, int fd, int command, uint64_t value)
{
    struct file *file = descriptor_raw(fd);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if ((uint32_t)value >= current_process->limits[RLIMIT_NOFILE].rlim_cur)
            return -EINVAL;
        return descriptor_install(descriptor_free_from(value), file, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return current_process->descriptors.slots[fd].closes_on_exec;
    case F_SETFD:
        current_process->descriptors.slots[fd].closes_on_exec = value & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return file->flags;
    default:
        return control_file(descriptor(fd), command, value);
    }
}

SYSCALL(ioctl, int fd, uint32_t request, void *argument)
{
    struct file *file = descriptor(fd);
    switch (request) {
    case FIOCLEX:
    case FIONCLEX:
        return answer_fcntl(fd, F_SETFD, request == FIOCLEX);
    case FIONBIO:
        file->flags = (file->flags & ~O_NONBLOCK) | (FETCH((int *)argument) ? O_NONBLOCK : 0);
        return 0;
    case FIOASYNC:
        if (!can_signal(file))
            return FETCH((int *)argument) ? -ENOTTY : 0;
        file_set_async(file, FETCH((int *)argument));
        return 0;
    default:
        return file->operations->ioctl ? file->operations->ioctl(file, request, argument) : -ENOTTY;
    }
}
