/* What comes of a run: a finding, an entry of the queue, or nothing. */
#pragma once
#include "fuzz/mutators/candidate.h"
#include "fuzz/scheduler/job.h"

/* May leave a find with the snapshot point, which has to be simplified before anything else is
 * judged. */
void feedback_evaluate(struct point *point, const struct candidate *candidate,
                       const struct run *result);
/* One step, of at most one run. */
void feedback_trim(struct point *point);
/* False if the unchanged run fails. */
bool feedback_baseline(struct point *point, struct patch nothing, const struct run *result);
void feedback_import(struct point *point, struct patch patch, const struct run *result);
