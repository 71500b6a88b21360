/* Making and ending threads and processes. */
#include <sched.h>
#include <unistd.h>

#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/proc/children.h"
#include "model/proc/exit.h"
#include "model/proc/futex.h"
#include "model/proc/process.h"
#include "model/sched/schedule.h"
#include "model/sched/tasks.h"

#define THREAD_SHARES (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

SYSCALL(fork, void)
{
    long pid = must(children_add());
    descriptors_share();
    return pid;
}

SYSCALL(vfork, void)
{
    return answer_fork();
}

SYSCALL(clone, unsigned flags, void *stack, uint32_t *parent_id, uint32_t *child_id)
{
    struct call call = thread_call();
    (void)stack;
    if ((flags & CLONE_THREAD && !(flags & CLONE_SIGHAND)) ||
        (flags & CLONE_SIGHAND && !(flags & CLONE_VM)))
        return -EINVAL;
    if (flags & CLONE_PIDFD || (flags & CLONE_THREAD && ~flags & THREAD_SHARES))
        return INCONCLUSIVE;
    uint32_t id = flags & CLONE_THREAD ? process_new_id() : answer_fork();
    if (flags & CLONE_THREAD && !task_clone(&call, id))
        return INCONCLUSIVE;
    if (flags & CLONE_PARENT_SETTID)
        STORE(parent_id, id);
    if (flags & CLONE_THREAD && flags & CLONE_CHILD_SETTID)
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

static bool could_start(const struct inode *program)
{
    char start[4] = {0};
    struct transfer transfer = transfer_of_kernel(start, sizeof start);
    return content_read(program, &transfer) == INCONCLUSIVE || !memcmp(start, "\177ELF", 4) ||
           !memcmp(start, "#!", 2);
}

SYSCALL(execveat, int directory, const char *path, void *arguments, void *variables, int flags)
{
    (void)arguments, (void)variables;
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return -EINVAL;
    struct inode *program = lookup_at(directory, path, flags);
    if (!S_ISREG(program->status.st_mode))
        return S_ISLNK(program->status.st_mode) ? -ELOOP : -EACCES;
    must(inode_permission(program, X_OK));
    if (!could_start(program))
        return -ENOEXEC;
    model_end(OUTCOME_REPLACED, 0);
}

SYSCALL(execve, const char *path)
{
    return answer_execveat(AT_FDCWD, path, NULL, NULL, 0);
}

SYSCALL(gettid, void)
{
    return current->id;
}

SYSCALL(sched_yield, void)
{
    if (tasks_are_many() && !schedule_others_can_run())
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
