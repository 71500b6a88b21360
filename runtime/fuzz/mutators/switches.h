/* Mutating schedule://. */
#pragma once
#include "fuzz/feedback/sharing.h"
#include "fuzz/mutators/mutation.h"

/* The result may be empty. points may be NULL. */
void switches_mutate(struct mutation *m, const struct world *world,
                     const struct change_points *points);
