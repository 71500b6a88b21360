/* The error is in the program that built the command, so that is what tells two findings apart. */
#include "model/detect/injection.h"

#include "model/proc/exit.h"

void injection_note_spawn(void)
{
    struct process *process = current_process;
    /* Its children, and the programs that they start, keep the site of its first. */
    if (!process->is_spawned)
        process->spawn_site = site_of_call();
    if (kernel.hooks->notice)
        kernel.hooks->notice(STOP_SPAWN);
}

void injection_check(const struct inode *program)
{
    if (program->is_canary)
        model_detect(DETECTOR_INJECTION, current_process->spawn_site);
}
