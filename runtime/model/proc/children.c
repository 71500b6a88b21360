/* The list of children, and waiting for them. */
#include "model/proc/children.h"

#include <sys/wait.h>

#include "intercept/signals.h"
#include "model/answers.h"
#include "model/sched/wait.h"

#define WAIT_FLAGS (WNOHANG | WUNTRACED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)

long children_add(void)
{
    /* Python lists every recorded fork, vfork or clone of a process under SYS_fork. */
    const struct answer *fork = answers_from(SYS_fork) + current_process->forks;
    if (fork >= answers_from(SYS_fork + 1))
        return INCONCLUSIVE;
    struct process *child = kernel_allocate(sizeof *child);
    child->pid = fork->event->result;
    child->group = current_process->group;
    child->session = current_process->session;
    child->next_sibling = current_process->children;
    current_process->children = child;
    current_process->forks++;
    return child->pid;
}

static struct process **link_to(uint32_t pid)
{
    struct process **link = &current_process->children;
    while (*link && (*link)->pid != pid)
        link = &(*link)->next_sibling;
    return link;
}

struct process *children_find(uint32_t pid)
{
    return *link_to(pid);
}

static bool matches(const struct process *child, int pid)
{
    if (pid > 0 || pid == -1)
        return pid == -1 || child->pid == (uint32_t)pid;
    return child->group == (pid ? -(uint32_t)pid : current_process->group);
}

bool children_have(int pid)
{
    for (struct process *child = current_process->children; child; child = child->next_sibling)
        if (matches(child, pid))
            return true;
    return false;
}

static int wanted_by(int status)
{
    return WIFCONTINUED(status) ? WCONTINUED : WIFSTOPPED(status) ? WSTOPPED : WEXITED;
}

/* Returns the pid of a child that has ended, stopped or gone on, with its wait status. */
static long wait_for_child(int pid, int options, int *status)
{
    const struct action *action = signal_action(SIGCHLD);
    bool leaves_no_zombie = action->handler == SIG_IGN || action->flags & SA_NOCLDWAIT;
    for (uint32_t i = 0; i < kernel.world->child_change_count; i++) {
        const struct message *change = &kernel.world->child_changes[i];
        struct process **link = link_to(change->value), *child = *link;
        if (!child || i < child->changes_seen || !matches(child, pid))
            continue;
        memcpy(status, change->data, sizeof *status);
        if (change->arrival > kernel.horizon) {
            wait_for_message(change);
            continue;
        }
        bool has_ended = wanted_by(*status) == WEXITED;
        bool is_reported = options & wanted_by(*status) && !(has_ended && leaves_no_zombie);
        if (is_reported ? !(options & WNOWAIT) : has_ended && leaves_no_zombie) {
            child->changes_seen = i + 1;
            *link = has_ended ? child->next_sibling : child;
        }
        if (is_reported)
            return child->pid;
    }
    current_task->wait.is_for_outside = true;
    return children_have(pid) ? wait_at_most(options & WNOHANG ? 0 : FOREVER) : -ECHILD;
}

SYSCALL(wait4, int wanted, int *status, int options, struct rusage *usage)
{
    int value;
    if (options & ~WAIT_FLAGS)
        return -EINVAL;
    long pid = wait_for_child(wanted, options | WEXITED, &value);
    if (pid > 0) {
        STORE_IF_ASKED(status, value);
        STORE_IF_ASKED(usage, (struct rusage){0});
    }
    return pid;
}

static siginfo_t describe(uint32_t pid, int status)
{
    siginfo_t info = {.si_signo = SIGCHLD};
    info.si_pid = pid;
    info.si_uid = current_credentials->user.real;
    if (WIFEXITED(status))
        info.si_code = CLD_EXITED, info.si_status = WEXITSTATUS(status);
    else if (WIFCONTINUED(status))
        info.si_code = CLD_CONTINUED, info.si_status = SIGCONT;
    else if (WIFSTOPPED(status))
        info.si_code = CLD_STOPPED, info.si_status = WSTOPSIG(status);
    else
        info.si_code = WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED,
        info.si_status = WTERMSIG(status);
    return info;
}

SYSCALL(waitid, unsigned kind, int id, siginfo_t *info, int options, struct rusage *usage)
{
    int status = 0;
    if (options & ~(WAIT_FLAGS | WEXITED | WNOWAIT) ||
        !(options & (WEXITED | WSTOPPED | WCONTINUED)) || kind > P_PIDFD ||
        (kind != P_ALL && id < (kind == P_PID)))
        return -EINVAL;
    if (kind == P_PIDFD)
        return INCONCLUSIVE;
    long pid = must(wait_for_child(kind == P_ALL   ? -1
                                   : kind == P_PID ? id
                                                   : -id,
                                   options, &status));
    siginfo_t found = pid ? describe(pid, status) : (siginfo_t){0};
    store(info, &found, info ? offsetof(siginfo_t, si_status) + sizeof status : 0);
    STORE_IF_ASKED(usage, (struct rusage){0});
    return 0;
}
