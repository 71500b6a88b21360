/* Choosing the next process. */
#include "model/sched/processes.h"

#include "model/proc/exit.h"
#include "model/proc/signals.h"
#include "model/proc/switch.h"
#include "model/proc/tree.h"
#include "model/sched/timers.h"

#define CALLS_BETWEEN_TURNS 256

static bool is_killed(const struct process *process)
{
    return signals_in(process->signals) & SIGNAL_BIT(SIGKILL);
}

void processes_resume(void)
{
    if (is_killed(current_process))
        model_end(OUTCOME_KILLED, SIGKILL);
    timers_expire();
}

bool processes_yield(bool (*has_thread_to_run)(void))
{
    FOR_EACH_PROCESS(process) {
        if (process == current_process || process->vfork_child)
            continue;
        bool can_run = is_killed(process);
        if (!process->is_stopped)
            AS_PROCESS(process)
                can_run |= has_thread_to_run();
        if (can_run)
            return switch_to(process), processes_resume(), true;
    }
    return false;
}

bool processes_turn_is_over(const struct call *call)
{
    struct process *process = current_process;
    bool has_stalled = kernel.stalls > process->stalls_seen;
    process->stalls_seen = kernel.stalls;
    return has_stalled || call->number == SYS_sched_yield ||
           ++process->calls % CALLS_BETWEEN_TURNS == 0;
}
