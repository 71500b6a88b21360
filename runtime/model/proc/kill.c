/* The calls that send signals, wait for them and set their actions. */
#include <sys/wait.h>

#include "model/fs/descriptors.h"
#include "model/proc/children.h"
#include "model/proc/credentials.h"
#include "model/proc/exit.h"
#include "model/proc/pidfd.h"
#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/recall.h"
#include "model/sched/clock.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

static void stop_or_continue(int number)
{
    struct process *process = current_process;
    bool stops = signal_disposition(number) == DISPOSITION_STOP && process->parent &&
                 !(current->signal_mask & SIGNAL_BIT(number));
    if (process->is_stopped ? number != SIGCONT : !stops)
        return;
    process->is_stopped = stops;
    children_tell_parent(stops ? W_STOPCODE(number) : __W_CONTINUED);
}

static long send_to_self(siginfo_t info, int number, struct task *task)
{
    if (number < 0 || number > SIGNAL_LIMIT)
        return -EINVAL;
    info.si_signo = number;
    if (number)
        stop_or_continue(number);
    return !number || signals_send(&info, task) ? 0 : -EAGAIN;
}

static bool may_signal(const struct process *process, int number)
{
    const struct ids *own = &current_credentials->user;
    const struct ids *other = &process->leader.attributes.credentials.user;
    return process == current_process || capable(CAP_KILL) || own->real == other->real ||
           own->real == other->saved || own->effective == other->real ||
           own->effective == other->saved ||
           (number == SIGCONT && process->session == current_process->session);
}

/* To a process that the model runs. id is that of one of its threads, or 0 for any. */
static long send_to(struct process *process, int id, int number, siginfo_t info)
{
    long result = may_signal(process, number) ? 0 : -EPERM;
    AS_PROCESS(process) {
        /* A main thread that has exited stays as a zombie. */
        if (id && !task_find(id))
            result = (uint32_t)id == process->pid ? 0 : -ESRCH;
        else
            result = result ?: send_to_self(info, number, id ? task_find(id) : NULL);
    }
    return result;
}

/* A signal to a process that the model does not run has no effect. */
static long send_to_other(int pid, int number)
{
    long recorded = pid > 0 && tree_replaces(pid) ? INCONCLUSIVE : recall();
    if (recorded != INCONCLUSIVE)
        return recorded;
    bool exists = pid == -1 || children_have(pid) || (uint32_t)pid == current_process->parent_pid;
    if (pid == 1)
        return current_credentials->user.effective ? -EPERM : 0;
    return !exists ? -ESRCH : number < 0 || number > SIGNAL_LIMIT ? -EINVAL : 0;
}

static long send_to_process(int pid, int number, siginfo_t info)
{
    struct process *process = pid > 0 ? tree_find(pid) : NULL;
    return process ? send_to(process, 0, number, info) : send_to_other(pid, number);
}

static siginfo_t from_self(int code)
{
    siginfo_t info = {.si_code = code};
    info.si_pid = current_process->pid;
    info.si_uid = current_credentials->user.real;
    return info;
}

SYSCALL(kill, int pid, int number)
{
    if (pid > 0)
        return send_to_process(pid, number, from_self(SI_USER));
    uint32_t group = pid ? -(uint32_t)pid : current_process->group;
    long result = -ESRCH;
    FOR_EACH_PROCESS(process) {
        if (pid == -1 ? process == current_process : process->group != group)
            continue;
        long own = send_to(process, 0, number, from_self(SI_USER));
        result = result ? own : 0;
    }
    return result == -ESRCH ? send_to_other(pid, number) : result;
}

static long send_to_thread(int pid, int id, int number, siginfo_t info)
{
    if (id <= 0 || pid <= 0)
        return -EINVAL;
    struct process *process = tree_find(pid);
    if (process && process->pid == (uint32_t)pid)
        return send_to(process, id, number, info);
    return tree_find(id) ? -ESRCH : send_to_other(pid, number);
}

SYSCALL(tgkill, int pid, int id, int number)
{
    return send_to_thread(pid, id, number, from_self(SI_TKILL));
}

SYSCALL(tkill, int id, int number)
{
    const struct process *process = tree_find(id);
    return answer_tgkill(process ? (int)process->pid : id, id, number);
}

/* Only to itself may a thread pretend that a signal comes from the kernel or from kill. */
static siginfo_t fetch_info(const siginfo_t *given, int target)
{
    siginfo_t info = FETCH(given);
    if ((info.si_code >= 0 || info.si_code == SI_TKILL) && (uint32_t)target != current->id)
        kernel_fail(-EPERM);
    return info;
}

SYSCALL(rt_sigqueueinfo, int pid, int number, const siginfo_t *given)
{
    return send_to_process(pid, number, fetch_info(given, pid));
}

SYSCALL(rt_tgsigqueueinfo, int pid, int id, int number, const siginfo_t *given)
{
    return send_to_thread(pid, id, number, fetch_info(given, id));
}

SYSCALL(pidfd_open, int pid, unsigned flags)
{
    if (pid <= 0 || flags & ~O_NONBLOCK)
        return pid <= 0 ? -EINVAL : INCONCLUSIVE;
    struct process *child = children_find(pid), *process = child ?: tree_find(pid);
    if (process && process->pid == (uint32_t)pid)
        return pidfd_add(process, flags);
    return !process && (pid > HIGHEST_ID || tree_replaces(pid)) ? -ESRCH : recall();
}

SYSCALL(pidfd_send_signal, int fd, int number, const siginfo_t *given, unsigned flags)
{
    if (flags || descriptor(fd)->stream)
        return recall();
    struct process *process = pidfd_process(fd);
    siginfo_t info = given ? fetch_info(given, process->pid) : from_self(SI_USER);
    if (given && info.si_signo != number)
        return -EINVAL;
    if (!process->next)
        return children_find(process->pid) ? 0 : -ESRCH;
    if (process->has_ended)
        return process->has_status ? 0 : -ESRCH;
    return send_to(process, 0, number, info);
}

SYSCALL(rt_sigaction, int number, const void *wanted)
{
    struct call call = thread_call();
    long result = signal_sigaction(&call);
    if (!result && wanted && signal_disposition(number) == DISPOSITION_IGNORE)
        signals_discard(SIGNAL_BIT(number));
    return result;
}

SYSCALL(rt_sigprocmask, void)
{
    struct call call = thread_call();
    /* A signal that this thread now blocks may be due for another. */
    if (current_process->signals)
        wait_wake_all();
    return signal_sigprocmask(&call);
}

SYSCALL(sigaltstack, void)
{
    struct call call = thread_call();
    return signal_sigaltstack(&call);
}

SYSCALL(rt_sigreturn, void)
{
    task_load();
    if (current->context.rsp >= current_task->handler_frame)
        current_task->handler_frame = 0;
    if (!signal_sigreturn())
        model_end(OUTCOME_SIGNAL, SIGSEGV);
    return NO_RESULT;
}

SYSCALL(rt_sigpending, uint64_t *set, size_t size)
{
    uint64_t pending = signals_pending() & current->signal_mask;
    if (size > sizeof pending)
        return -EINVAL;
    store(set, &pending, size);
    return 0;
}

SYSCALL(pause, void)
{
    return BLOCKED;
}

SYSCALL(rt_sigsuspend, const uint64_t *mask, size_t size)
{
    if (size != sizeof *mask)
        return -EINVAL;
    current_task->wait.signals = ~FETCH(mask);
    return BLOCKED;
}

SYSCALL(rt_sigtimedwait, const uint64_t *given, siginfo_t *taken, const struct timespec *timeout,
        size_t size)
{
    siginfo_t info;
    if (size != sizeof *given)
        return -EINVAL;
    uint64_t set = FETCH(given) & ~UNBLOCKABLE, duration = clock_fetch_timespec(timeout);
    current_task->wait.signals = set;
    if (!signals_take(set, &info))
        return wait_at_most(duration) ?: -EAGAIN;
    STORE_IF_ASKED(taken, info);
    return info.si_signo;
}
