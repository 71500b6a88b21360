/* Making and ending threads and processes. */
#include <sched.h>

#include "model/detect/injection.h"
#include "model/fs/descriptors.h"
#include "model/proc/children.h"
#include "model/proc/exit.h"
#include "model/proc/fork.h"
#include "model/proc/futex.h"
#include "model/proc/process.h"
#include "model/proc/tree.h"
#include "model/sched/schedule.h"
#include "model/sched/tasks.h"

#define THREAD_SHARES (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

static long start_child(unsigned flags, uint32_t *parent_id, uint32_t *child_id)
{
    if (plan->refuses_fork)
        return -ENOSYS;
    injection_note_spawn();
    if (tree_is_possible())
        return fork_process(flags, parent_id, child_id);
    if (flags & CLONE_PIDFD)
        return INCONCLUSIVE;
    uint32_t pid = must(children_add_recorded());
    descriptors_share();
    if (flags & CLONE_PARENT_SETTID)
        STORE(parent_id, pid);
    return pid;
}

SYSCALL(fork, void)
{
    return start_child(SIGCHLD, NULL, NULL);
}

SYSCALL(vfork, void)
{
    return start_child(CLONE_VM | CLONE_VFORK | SIGCHLD, NULL, NULL);
}

SYSCALL(clone, unsigned flags, void *stack, uint32_t *parent_id, uint32_t *child_id)
{
    struct call call = thread_call();
    (void)stack;
    if ((flags & CLONE_THREAD && !(flags & CLONE_SIGHAND)) ||
        (flags & CLONE_SIGHAND && !(flags & CLONE_VM)))
        return -EINVAL;
    if (flags & CLONE_THREAD && (flags & CLONE_PIDFD || ~flags & THREAD_SHARES))
        return INCONCLUSIVE;
    if (!(flags & CLONE_THREAD))
        return start_child(flags, parent_id, child_id);
    uint32_t id = process_new_id();
    if (!task_clone(&call, id))
        return INCONCLUSIVE;
    if (flags & CLONE_PARENT_SETTID)
        STORE(parent_id, id);
    if (flags & CLONE_CHILD_SETTID)
        STORE(child_id, id);
    return id;
}

SYSCALL(exit_group, int status)
{
    model_end(OUTCOME_EXIT, status & 0xff);
}

SYSCALL(exit, int status)
{
    if (!tasks_are_many())
        return answer_exit_group(status);
    thread_leave(futex_wake_one);
    task_exit();
    wait_wake_all();
    return NO_RESULT;
}

SYSCALL(gettid, void)
{
    return current->id;
}

SYSCALL(sched_yield, void)
{
    if ((tasks_are_many() || tree_has_others()) && !schedule_others_can_run())
        wait_not();
    return 0;
}

SYSCALL(arch_prctl, void)
{
    return serve_locally();
}

SYSCALL(set_tid_address, void)
{
    return serve_locally();
}

SYSCALL(set_robust_list, void)
{
    return serve_locally();
}
