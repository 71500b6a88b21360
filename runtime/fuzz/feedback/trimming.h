/* Making a new corpus entry smaller, while it keeps its new coverage. */
#pragma once
#include "fuzz/mutators/candidate.h"
#include "fuzz/scheduler/job.h"

/* The trace must hold its run. False if there is nothing to try. */
bool trimming_begin(struct point *point, const struct candidate *candidate, const struct run *run);
/* Takes at most one run. False if no step was left. */
bool trimming_step(struct trim *trim, uint64_t timeout);
