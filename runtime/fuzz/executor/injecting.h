/* The stage that tries the detectors' payloads. One run in a fork finds them for an input. */
#pragma once
#include "fuzz/scheduler/job.h"

bool injecting_is_due(struct point *point, uint64_t now);
/* Makes one run. */
void injecting_try(struct point *point);
