/* AFL's deterministic stage: finding the bytes that steer a run, and trying each value of those.
 * That passes what shows cmplog no operand, such as a jump table, wherever in the input it lies. */
#pragma once
#include "fuzz/scheduler/job.h"

/* Before any fork, and once for each job. */
void deterministic_start(void);
void deterministic_start_job(void);
/* Whether the snapshot point can take up another entry. */
bool deterministic_is_free(const struct point *point);
void deterministic_begin(struct point *point, struct entry *entry);
/* Whether it has work, and is within its share of the time. */
bool deterministic_is_due(const struct point *point, uint64_t now);
/* Makes one run. */
void deterministic_try(struct point *point);
