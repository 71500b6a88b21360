/* Feedback: deciding whether a run is a finding, a new corpus entry, or neither. */
#pragma once
#include "fuzz/mutators/candidate.h"
#include "fuzz/scheduler/job.h"

/* Whether the run could give a new entry or a finding. */
bool feedback_wants(const struct point *point, const struct candidate *candidate,
                    const struct run *result);
/* For a run that is not evaluated. */
void feedback_count(struct point *point, const struct candidate *candidate,
                    const struct run *result);
/* May leave a new corpus entry in point->trim, which feedback_trim must finish before the next run
 * is evaluated. */
void feedback_evaluate(struct point *point, const struct candidate *candidate,
                       const struct run *result);
/* One step of trimming, which takes at most one run. */
void feedback_trim(struct point *point);
/* False if the unchanged run fails. */
bool feedback_baseline(struct point *point, struct patch nothing, const struct run *result);
void feedback_import(struct point *point, struct patch patch, const struct run *result);
/* What the last run costs by the virtual clock of a repeatable campaign. */
uint64_t feedback_nominal_time(const struct run *result);
