/* Only one process of a run has a schedule, but any may find that no thread can run. */
#include "model/sched/pause.h"

#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/sched/tasks.h"

void pause_begin(uint64_t delay, int signal)
{
    FOR_EACH_TASK(task)
        task->pause.until = MIN(task->pause.until, kernel.now);
    current_task->pause = (struct pause){++kernel.pauses, signal, kernel.now + delay};
}

void pause_end(uint32_t thread)
{
    FOR_EACH_TASK(task)
        if (task_number(task) == thread)
            task->pause = (struct pause){0};
}

static bool is_over(const struct pause *pause)
{
    return pause->until <= kernel.now ||
           (pause->signal && signals_in(current_process->signals) & SIGNAL_BIT(pause->signal));
}

bool pause_end_first(bool ignores_delay)
{
    struct pause *first = NULL;
    if (!kernel.pauses)
        return false;
    FOR_EACH_AWAKE(process)
        FOR_EACH_TASK(task)
            if (task->pause.order && (ignores_delay || is_over(&task->pause)) &&
                (!first || task->pause.order < first->order))
                first = &task->pause;
    if (first)
        *first = (struct pause){0}, kernel.stalls = 0;
    return first;
}
