/* The calls that send signals, wait for them and set their actions. */
#include "model/proc/children.h"
#include "model/proc/exit.h"
#include "model/proc/signals.h"
#include "model/recall.h"
#include "model/sched/clock.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

static long send_to_self(siginfo_t info, int number, struct task *task)
{
    if (number < 0 || number > SIGNAL_LIMIT)
        return -EINVAL;
    info.si_signo = number;
    return !number || signals_send(&info, task) ? 0 : -EAGAIN;
}

/* Other processes are not run, so a signal to one has no effect. */
static long send_to_other(int pid, int number)
{
    long recorded = recall();
    if (recorded != INCONCLUSIVE)
        return recorded;
    bool exists = pid == -1 || children_have(pid) || (uint32_t)pid == current_process->parent_pid;
    if (pid == 1)
        return current_credentials->user.effective ? -EPERM : 0;
    return !exists ? -ESRCH : number < 0 || number > SIGNAL_LIMIT ? -EINVAL : 0;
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
    bool to_own_group = !pid || (pid < -1 && (uint32_t)-pid == current_process->group);
    return to_own_group || tasks_have_pid(pid) ? send_to_self(from_self(SI_USER), number, NULL)
                                               : send_to_other(pid, number);
}

static long send_to_thread(int pid, int id, int number, siginfo_t info)
{
    if (id <= 0 || pid <= 0)
        return -EINVAL;
    if ((uint32_t)pid != current_process->pid)
        return task_find(id) ? -ESRCH : send_to_other(pid, number);
    if (task_find(id))
        return send_to_self(info, number, task_find(id));
    /* A main thread that has exited stays as a zombie. */
    return id == pid ? 0 : -ESRCH;
}

SYSCALL(tgkill, int pid, int id, int number)
{
    return send_to_thread(pid, id, number, from_self(SI_TKILL));
}

SYSCALL(tkill, int id, int number)
{
    return answer_tgkill(task_find(id) ? (int)current_process->pid : id, id, number);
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
    siginfo_t info = fetch_info(given, pid);
    return tasks_have_pid(pid) ? send_to_self(info, number, NULL) : send_to_other(pid, number);
}

SYSCALL(rt_tgsigqueueinfo, int pid, int id, int number, const siginfo_t *given)
{
    return send_to_thread(pid, id, number, fetch_info(given, id));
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
