/* The list of children, and waiting for them. */
#include "model/proc/children.h"

#include <sys/wait.h>

#include "intercept/signals.h"
#include "model/answers.h"
#include "model/fs/descriptors.h"
#include "model/proc/pidfd.h"
#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/sched/wait.h"

#define WAIT_FLAGS (WNOHANG | WUNTRACED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)

void children_adopt(uint32_t pid)
{
    struct process *child = kernel_allocate(sizeof *child);
    child->pid = pid;
    child->group = current_process->group;
    child->session = current_process->session;
    child->next_sibling = current_process->children;
    current_process->children = child;
}

long children_add_recorded(void)
{
    /* Python lists every recorded fork, vfork or clone of a process under SYS_fork. */
    const struct answer *fork = answers_from(SYS_fork) + current_process->forks;
    if (fork >= answers_from(SYS_fork + 1))
        return INCONCLUSIVE;
    children_adopt(fork->event->result);
    current_process->forks++;
    return fork->event->result;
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

static bool leaves_no_zombie(void)
{
    const struct action *action = signal_action(SIGCHLD);
    return action->handler == SIG_IGN || action->flags & SA_NOCLDWAIT;
}

static void tell(struct process *child)
{
    bool has_ended = child->has_ended;
    siginfo_t info = describe(child->pid, child->status);
    info.si_signo = has_ended ? child->exit_signal : SIGCHLD;
    if (info.si_signo && (has_ended || !(signal_action(SIGCHLD)->flags & SA_NOCLDSTOP)) &&
        (info.si_signo != SIGCHLD || signal_action(SIGCHLD)->handler != SIG_IGN))
        signals_send(&info, NULL);
    if (has_ended && info.si_signo == SIGCHLD && leaves_no_zombie())
        *link_to(child->pid) = child->next_sibling;
}

void children_tell_parent(int status)
{
    struct process *child = current_process;
    child->status = status, child->has_status = true;
    child->has_ended = wanted_by(status) == WEXITED;
    wait_wake_all();
    if (child->parent)
        AS_PROCESS(child->parent)
            tell(child);
}

void children_orphan(void)
{
    struct process *reaper = current_process->parent, *next;
    while (reaper && !reaper->is_subreaper)
        reaper = reaper->parent;
    for (struct process *child = current_process->children; child; child = next) {
        next = child->next_sibling;
        child->parent = reaper, child->parent_pid = reaper ? reaper->pid : 1;
        child->exit_signal = SIGCHLD;
        if (!child->next)
            continue;
        if (reaper)
            child->next_sibling = reaper->children, reaper->children = child;
        siginfo_t info = {.si_signo = child->leader.parent_death_signal};
        info.si_pid = current_process->pid;
        if (!child->has_ended && info.si_signo)
            AS_PROCESS(child)
                signals_send(&info, NULL);
        if (child->has_ended && reaper)
            AS_PROCESS(reaper)
                tell(child);
    }
}

/* 0 if none of those that the model runs has anything to report. The oldest goes first. */
static uint32_t take_status(int pid, int options, int *status)
{
    struct process *found = NULL;
    for (struct process *child = current_process->children; child; child = child->next_sibling)
        if (child->has_status && matches(child, pid) && options & wanted_by(child->status))
            found = child;
    if (!found)
        return 0;
    *status = found->status;
    if (!(options & WNOWAIT) && found->has_ended)
        *link_to(found->pid) = found->next_sibling;
    found->has_status = options & WNOWAIT;
    return found->pid;
}

/* Returns the pid of a child that has ended, stopped or gone on, with its wait status. */
static long wait_for_child(int pid, int options, int *status)
{
    uint32_t found = take_status(pid, options, status);
    if (found)
        return found;
    for (uint32_t i = 0; i < kernel.world->child_change_count; i++) {
        const struct message *change = &kernel.world->child_changes[i];
        struct process **link = link_to(change->value), *child = *link;
        if (!child || child->next || i < child->changes_seen || !matches(child, pid))
            continue;
        memcpy(status, change->data, sizeof *status);
        if (change->arrival > kernel.horizon) {
            wait_for_message(change);
            continue;
        }
        bool has_ended = wanted_by(*status) == WEXITED;
        bool is_reported = options & wanted_by(*status) && !(has_ended && leaves_no_zombie());
        if (is_reported ? !(options & WNOWAIT) : has_ended && leaves_no_zombie()) {
            child->changes_seen = i + 1;
            *link = has_ended ? child->next_sibling : child;
        }
        if (is_reported)
            return child->pid;
    }
    for (struct process *child = current_process->children; child; child = child->next_sibling)
        current_task->wait.is_for_outside |= !child->next;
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

SYSCALL(waitid, unsigned kind, int id, siginfo_t *info, int options, struct rusage *usage)
{
    int status = 0;
    if (options & ~(WAIT_FLAGS | WEXITED | WNOWAIT) ||
        !(options & (WEXITED | WSTOPPED | WCONTINUED)) || kind > P_PIDFD ||
        (kind != P_ALL && id < (kind == P_PID)))
        return -EINVAL;
    bool never_waits =
        kind == P_PIDFD && descriptor(id)->flags & O_NONBLOCK && !(options & WNOHANG);
    if (kind == P_PIDFD)
        kind = P_PID, id = pidfd_process(id)->pid, options |= never_waits * WNOHANG;
    long pid = must(wait_for_child(kind == P_ALL   ? -1
                                   : kind == P_PID ? id
                                                   : -id,
                                   options, &status));
    if (!pid && never_waits)
        return -EAGAIN;
    siginfo_t found = pid ? describe(pid, status) : (siginfo_t){0};
    store(info, &found, info ? offsetof(siginfo_t, si_status) + sizeof status : 0);
    STORE_IF_ASKED(usage, (struct rusage){0});
    return 0;
}
