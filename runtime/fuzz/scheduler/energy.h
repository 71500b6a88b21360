/* Energy is fuzzing time. Each round divides some among the snapshot points, which spend it in
 * batches. Most goes to the main input, however much the other sources find. */
#pragma once
#include "fuzz/scheduler/job.h"

struct batch {
    uint64_t start, shortest_end, end;
};

/* False if no snapshot point can be fuzzed. */
bool energy_assign(uint64_t time);
bool energy_is_enough(const struct point *point);
struct batch energy_begin_batch(struct point *point);
void energy_end_batch(struct point *point, uint64_t time);
