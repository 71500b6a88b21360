/* Moving a run into real processes, and from one of them to another. */
#pragma once
#include "model/kernel.h"

/* Before each fork or exec. From then on no snapshot can undo the run. child_world may be NULL. */
void switch_prepare(const struct world *child_world);
/* Runs the process, and returns when the lock comes back to this real process. */
void switch_to(struct process *process);
/* Before the current process lets another run, and once a real process has got the lock. */
void switch_out(void);
void switch_in(void);
