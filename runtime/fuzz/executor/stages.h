/* The stages that an entry gets once, beside havoc: cmplog and its replacements, the keywords, and
 * the deterministic stage. Each has a share of the time. */
#pragma once
#include "fuzz/scheduler/job.h"

/* Starts those that are due, as havoc starts on `parent`. This may make runs. */
void stages_begin(struct point *point, struct entry *parent);
/* Makes one run, if any of them is due. */
bool stages_try(struct point *point, uint64_t now);
