/* Choosing how a snapshot point makes its runs, by how fast earlier ones were. */
#pragma once
#include "fuzz/scheduler/job.h"

struct cost {
    uint64_t time; /* without that of timeouts */
    uint64_t runs, restore_ticks, repeats, unstable_repeats, executors;
};

/* Sets point->executor for its next batch. */
void methods_note_whole_runs(struct point *point, struct cost cost);
/* Whether part of its next batch is to end runs at exit points. */
bool methods_try_early_exits(struct point *point);
void methods_note_early_exits(struct point *point, struct cost cost);
