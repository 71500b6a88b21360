/* An executor: the process that runs inputs from one snapshot point until its deadline. */
#pragma once
#include "fuzz/scheduler/job.h"

/* Sometimes picks an entry, and a later message that it reads, for an incremental snapshot. */
void executor_plan_incremental(struct point *point);
NORETURN void executor_run(struct point *point, uint64_t deadline);
