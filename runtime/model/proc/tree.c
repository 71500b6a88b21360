/* Finding processes, and changing which is the current one. */
#include "model/proc/tree.h"

#include "intercept/signals.h"
#include "model/sched/tasks.h"

bool tree_is_possible(void)
{
    return kernel.hooks->detach && !plan->runs_alone;
}

bool tree_is_in_patched_world(void)
{
    return !plan->has_patch || !kernel.tree_began ||
           (current_process->is_recorded && kernel.world == &plan->worlds[plan->patch.world]);
}

struct process *tree_find(int id)
{
    FOR_EACH_PROCESS(process) {
        bool is_it = false;
        AS_PROCESS(process)
            is_it = tasks_have_pid(id);
        if (is_it)
            return process;
    }
    return NULL;
}

bool tree_replaces(uint32_t pid)
{
    const struct world *first = kernel.first_world;
    uint32_t last = first ? first->generations - 1 : 0;
    for (const struct world *world = plan->worlds;
         tree_is_possible() && world < plan->worlds + plan->world_count; world++)
        if (world->pid == pid && world->log_start == first->log_start)
            return world == first ? current_process != &kernel.first
                                  : world->generations > first->generations &&
                                        world->lineage[last] == first->lineage[last] &&
                                        world->start_time >= kernel.diverged_at;
    return false;
}

#define COPY_PLACE(to, from)                                                                       \
    ((to).world = (from).world, (to).horizon = (from).horizon,                                     \
     (to).signals_arrived = (from).signals_arrived, (to).next_refusal = (from).next_refusal,       \
     (to).last_recalled = (from).last_recalled, (to).next_reading = (from).next_reading)

static void swap_bindings(struct process *process)
{
    for (struct binding *each = process->bindings; each; each = each->next) {
        const void *other = *each->field;
        *each->field = each->value, each->value = other;
    }
}

struct process *tree_enter(struct process *process)
{
    struct process *before = current_process;
    if (process == before)
        return before;
    before->task = current_task;
    COPY_PLACE(before->place, kernel);
    swap_bindings(before);
    current_process = process;
    swap_bindings(process);
    COPY_PLACE(kernel, process->place);
    current = &process->task->thread;
    signal_actions = process->actions;
    return before;
}
