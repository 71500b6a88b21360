/* An executor's life: runs from one snapshot point until its time is up. */
#pragma once
#include "fuzz/scheduler/job.h"

/* Now and then chooses an entry, and a message that it reads late, for a snapshot just there. */
void executor_plan_incremental(struct point *point);
NORETURN void executor_run(struct point *point, uint64_t deadline);
