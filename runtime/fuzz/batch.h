/* A worker's life: runs from one anchor until its time is up. */
#pragma once
#include "fuzz/site.h"

/* Now and then chooses an entry, and a message that it reads late, for a snapshot just there. */
void batch_plan_descent(struct site *site);
NORETURN void batch_run(struct site *site, uint64_t deadline);
