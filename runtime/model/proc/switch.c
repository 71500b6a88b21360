/* What has to be saved and loaded when another real process runs. */
#include "model/proc/switch.h"

#include "intercept/signals.h"
#include "model/mm/forking.h"
#include "model/proc/real.h"
#include "model/proc/tree.h"

void switch_prepare(const struct world *child_world)
{
    if (real_self)
        return;
    kernel.hooks->detach();
    kernel.tree_began = MAX(kernel.now, child_world ? child_world->start_time : 0);
    signal_actions = current_process->actions = kernel_copy(signal_action(0), SIGNAL_ACTIONS_SIZE);
    real_start();
    current_process->real = real_self;
}

void switch_out(void)
{
    forking_save_views();
    if (tree_is_in_patched_world())
        kernel.patched_horizon = kernel.horizon;
}

void switch_in(void)
{
    current = &current_process->task->thread;
    signal_actions = current_process->actions;
    forking_fill_views();
}

void switch_to(struct process *process)
{
    switch_out();
    tree_enter(process);
    real_switch(process->real);
    switch_in();
}
