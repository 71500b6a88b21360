/* signalfd: pending signals behind a descriptor. */
#include <sys/signalfd.h>

#include "model/fs/descriptors.h"
#include "model/proc/signals.h"
#include "model/sched/wait.h"

static struct signalfd_siginfo describe(const siginfo_t *info)
{
    struct signalfd_siginfo out = {
        .ssi_signo = info->si_signo, .ssi_errno = info->si_errno, .ssi_code = info->si_code};
    if (info->si_code == SI_TIMER)
        out.ssi_tid = info->si_timerid, out.ssi_overrun = info->si_overrun;
    else
        out.ssi_pid = info->si_pid, out.ssi_uid = info->si_uid;
    if (info->si_signo == SIGCHLD && info->si_code > 0)
        out.ssi_status = info->si_status;
    else if (info->si_code < 0)
        out.ssi_int = info->si_int, out.ssi_ptr = (uint64_t)info->si_ptr;
    return out;
}

static long read_signals(struct file *file, struct transfer *transfer)
{
    struct signalfd_siginfo out;
    siginfo_t info;
    size_t done = 0;
    if (transfer->size < sizeof out)
        return -EINVAL;
    transfer_limit(transfer);
    for (; done + sizeof out <= transfer->size && signals_take((uint64_t)file->data, &info);
         done += sizeof out) {
        out = describe(&info);
        transfer_store(transfer, done, &out, sizeof out);
    }
    return done ? (long)done : file_would_block(file, transfer->flags, FOREVER);
}

static struct readiness poll_signals(struct file *file, uint32_t wanted)
{
    (void)wanted;
    return (struct readiness){signals_pending() & (uint64_t)file->data ? POLLIN : 0,
                              current_process->signal_wakeups};
}

SYSCALL(signalfd4, int fd, const uint64_t *given, size_t size, int flags)
{
    static const struct file_operations operations = {.name = "[signalfd]",
                                                      .read = read_signals,
                                                      .poll = poll_signals,
                                                      .seek = file_seek_nowhere,
                                                      .depends_on_outside = true};
    if (size != sizeof *given || flags & ~(SFD_CLOEXEC | SFD_NONBLOCK))
        return -EINVAL;
    void *set = (void *)(FETCH(given) & ~UNBLOCKABLE);
    if (fd == -1)
        return descriptor_add_anonymous(&operations, O_RDWR | flags, set);
    if (descriptor(fd)->operations != &operations)
        return -EINVAL;
    descriptor(fd)->data = set;
    current_process->signal_wakeups++;
    wait_wake_all();
    return fd;
}

SYSCALL(signalfd, int fd, const uint64_t *given, size_t size)
{
    return answer_signalfd4(fd, given, size, 0);
}
