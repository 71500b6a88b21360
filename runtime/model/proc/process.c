/* The calls about the process as a whole. */
#include "model/proc/process.h"

#include <linux/membarrier.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>

#include "intercept/local.h"
#include "model/answers.h"
#include "model/proc/children.h"
#include "model/proc/credentials.h"
#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/recall.h"
#include "model/sched/clock.h"
#include "model/sched/policy.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"

#define DEFAULT_TIMER_SLACK (50 * MICROSECOND)
#define OPEN_FILE_CEILING (1024 * 1024UL)

void process_start(void)
{
    struct process *process = current_process;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        answers_first_buffer(SYS_getrlimit, resource, 1, &process->limits[resource],
                             sizeof(struct rlimit));
    process->is_recorded = true;
    process->pid = kernel.world->pid;
    process->parent_pid = answers_first_result(SYS_getppid, -1, 1);
    process->group = answers_first_result(SYS_getpgrp, -1, process->pid);
    process->session = answers_first_result(SYS_getsid, 0, process->pid);
    process->umask = answers_first_result(SYS_umask, -1, 022);
    process->personality = answers_first_result(SYS_personality, -1, 0);
    current_task->attributes.timer_slack =
        answers_first_result(SYS_prctl, PR_GET_TIMERSLACK, DEFAULT_TIMER_SLACK);
    current_task->attributes.has_no_new_privileges =
        answers_first_result(SYS_prctl, PR_GET_NO_NEW_PRIVS, false);
    credentials_start();
    policy_start();
}

void process_enter_child(void)
{
    struct process *process = current_process;
    signals_discard(~0UL);
    process->parent_pid = process->pid;
    process->pid = kernel.world->pid;
    process->children = NULL;
    process->timers = NULL;
    process->forks = process->next_timer_id = process->is_subreaper = 0;
    process->cpu_time = current_task->cpu_time = current_task->parent_death_signal = 0;
}

void process_exec(const struct launch *launch)
{
    struct process *process = current_process;
    const char *name = (const char *)launch->name.data;
    for (const char *c = name; *c; c++)
        name = *c == '/' ? c + 1 : name;
    memset(current_task->attributes.name, 0, NAME_SIZE);
    memcpy(current_task->attributes.name, name, MIN(strlen(name), NAME_SIZE - 1));
    process->program = launch->program_path;
    process->facts = process->facts ?: &launch->facts;
    process->arguments = launch->placed_arguments;
    process->environment = launch->placed_environment;
    process->auxiliary_place = launch->auxiliary.data;
    process->auxiliary.size = launch->auxiliary.size;
    process->auxiliary.data = kernel_copy(launch->auxiliary.data, launch->auxiliary.size);
    process->is_undumpable = false;
    process->has_called_exec = true;
    process->next_timer_id = 0;
    timers_forget();
    credentials_after_exec();
}

uint32_t process_new_id(void)
{
    return HIGHEST_ID - kernel.last_pid++ % (HIGHEST_ID / 2);
}

SYSCALL(getpid, void)
{
    return current_process->pid;
}

SYSCALL(getppid, void)
{
    return current_process->parent_pid;
}

static bool is_self(int pid)
{
    return !pid || tasks_have_pid(pid);
}

/* One that the model runs, or NULL. */
static struct process *process_named(int pid)
{
    struct process *child = pid > 0 ? children_find(pid) : NULL;
    return !pid ? current_process : child && child->next ? child : tree_find(pid);
}

/* A recorded child may have changed its own group, so of others only the recording can tell. */
static long ask_of_other(int pid)
{
    return pid < 0 || pid > HIGHEST_ID || tree_replaces(pid) ? -ESRCH : recall();
}

SYSCALL(getpgid, int pid)
{
    return process_named(pid) ? process_named(pid)->group : ask_of_other(pid);
}

SYSCALL(getpgrp, void)
{
    return current_process->group;
}

SYSCALL(getsid, int pid)
{
    return process_named(pid) ? process_named(pid)->session : ask_of_other(pid);
}

SYSCALL(setpgid, int pid, int group)
{
    struct process *process = is_self(pid) ? current_process : children_find(pid);
    if (group < 0 || !process)
        return group < 0 ? -EINVAL : -ESRCH;
    uint32_t wanted = group ? (uint32_t)group : process->pid;
    if (process->session == process->pid || process->session != current_process->session)
        return -EPERM;
    if (process != current_process && process->has_called_exec)
        return -EACCES;
    bool exists = wanted == process->pid || children_have(-wanted);
    FOR_EACH_PROCESS(other)
        exists |= other->group == wanted && other->session == process->session;
    if (!exists)
        must(wanted > HIGHEST_ID ? -EPERM : recall());
    process->group = wanted;
    return 0;
}

SYSCALL(setsid, void)
{
    if (current_process->group == current_process->pid)
        return -EPERM;
    return current_process->session = current_process->group = current_process->pid;
}

SYSCALL(umask, int mask)
{
    long previous = current_process->umask;
    current_process->umask = mask & 0777;
    return previous;
}

SYSCALL(personality, uint32_t wanted)
{
    long previous = current_process->personality;
    if (wanted != UINT32_MAX)
        current_process->personality = wanted;
    return previous;
}

SYSCALL(prlimit64, int pid, unsigned resource, const struct rlimit *wanted, struct rlimit *previous)
{
    if (!is_self(pid))
        return process_named(pid) ? INCONCLUSIVE : ask_of_other(pid);
    if (resource >= RLIM_NLIMITS)
        return -EINVAL;
    struct rlimit old = current_process->limits[resource], new = wanted ? FETCH(wanted) : old;
    if (new.rlim_cur > new.rlim_max)
        return -EINVAL;
    if (new.rlim_max > old.rlim_max &&
        (!capable(CAP_SYS_RESOURCE) ||
         (resource == RLIMIT_NOFILE && new.rlim_max > OPEN_FILE_CEILING && recall())))
        return -EPERM;
    current_process->limits[resource] = new;
    struct call call = thread_call();
    if (wanted && current_process->memory.is_modelled)
        local_observe(&call);
    STORE_IF_ASKED(previous, old);
    return 0;
}

SYSCALL(getrlimit, unsigned resource, struct rlimit *limit)
{
    return limit ? answer_prlimit64(0, resource, NULL, limit) : -EFAULT;
}

SYSCALL(setrlimit, unsigned resource, const struct rlimit *limit)
{
    return limit ? answer_prlimit64(0, resource, limit, NULL) : -EFAULT;
}

SYSCALL(sysinfo, struct sysinfo *facts)
{
    must(recall());
    STORE(&facts->uptime, (clock_read(CLOCK_BOOTTIME) + SECOND - 1) / SECOND);
    return 0;
}

/* One thread runs at a time, so every barrier holds already. */
SYSCALL(membarrier, int command, unsigned flags)
{
    int known = MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED |
                MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED |
                MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED |
                MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE |
                MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE;
    int needs_registering =
        MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE;
    if (command == MEMBARRIER_CMD_QUERY && !flags)
        return answers_first_result(SYS_membarrier, MEMBARRIER_CMD_QUERY, known);
    if (flags || command & ~known || command & (command - 1))
        return recall();
    /* The command that registers for another is the next higher bit. */
    if (command & needs_registering && !(current_process->barriers & command << 1))
        return -EPERM;
    current_process->barriers |= command;
    return 0;
}
