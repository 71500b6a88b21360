/* What becomes of a process's files, children and parent when it ends. */
#include "model/proc/exit.h"

#include <sys/wait.h>

#include "intercept/signals.h"
#include "model/fs/descriptors.h"
#include "model/ipc/sharers.h"
#include "model/proc/children.h"
#include "model/proc/epilogue.h"
#include "model/proc/fork.h"
#include "model/proc/futex.h"
#include "model/proc/outcome.h"
#include "model/proc/real.h"
#include "model/proc/switch.h"
#include "model/proc/tree.h"
#include "model/sched/tasks.h"

/* Under emulate, or if it died so when recorded, a child's crash is for its parent to deal with. */
static bool is_expected(struct outcome crash)
{
    return current_process != &kernel.first &&
           (plan->start ||
            (current_process->is_recorded && kernel.world->end_signal == crash.code));
}

static bool ends_run(struct outcome outcome)
{
    if (outcome_is_fault(outcome))
        return !is_expected(outcome);
    return outcome.kind != OUTCOME_EXIT && outcome.kind != OUTCOME_SIGNAL &&
           outcome.kind != OUTCOME_KILLED;
}

static long release_all(const void *status)
{
    FOR_EACH_TASK(task) {
        current = &task->thread;
        thread_leave(futex_wake_one);
        if (task->wait.held)
            file_release(task->wait.held);
    }
    for (uint32_t fd = 0; fd < current_process->descriptors.size; fd++)
        descriptor_close(fd);
    children_orphan();
    children_tell_parent(*(const int *)status);
    return 0;
}

static NORETURN void leave_tree(int status)
{
    struct process *process = current_process, *next = process->next, *before = next;
    switch_out();
    if (kernel_attempt(release_all, &status))
        model_hooks.end((struct outcome){.kind = OUTCOME_INCONCLUSIVE, .code = SYS_exit_group});
    while (before->next != process)
        before = before->next;
    before->next = next;
    if (fork_is_in_parent()) {
        fork_return_to_parent();
        gate_run(gate_serve_call);
    }
    while (next->vfork_child)
        next = next->vfork_child;
    tree_enter(next);
    real_leave(next->real);
}

void model_end(enum outcome_kind kind, uint32_t code)
{
    int status = kind == OUTCOME_EXIT ? W_EXITCODE(code, 0) : code;
    /* A program that exits from its crash handler, as compilers do, has still crashed. */
    int handled = kind == OUTCOME_EXIT && code ? signal_being_handled(&(struct context){0}) : 0;
    struct outcome outcome =
        handled ? outcome_here(OUTCOME_SIGNAL, handled) : outcome_here(kind, code);
    if (sharers_exist && outcome_is_fault(outcome))
        sharers_excuse();
    if (!fork_is_in_parent())
        outcome = epilogue_run(outcome, model_end);
    if (kernel.report.detector && !outcome_is_fault(outcome))
        model_hooks.end(kernel.report);
    if (current_process == &kernel.first && !kernel.has_first_ended)
        kernel.first_outcome = outcome;
    if (!ends_run(outcome) && tree_has_others()) {
        kernel.has_first_ended |= current_process == &kernel.first;
        leave_tree(status);
    }
    bool is_over = !ends_run(outcome) || outcome.kind == OUTCOME_IDLE;
    outcome = is_over && kernel.has_first_ended ? kernel.first_outcome : outcome;
    outcome.leak = kernel.leak;
    model_hooks.end(outcome);
    __builtin_unreachable();
}

void model_detect(enum detector detector, uint64_t site)
{
    model_hooks.end((struct outcome){OUTCOME_SIGNAL, SIGABRT, site, .detector = detector});
    __builtin_unreachable();
}
