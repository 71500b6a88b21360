/* The log's stores to shared memory, as they bear on the mappings of the running process. */
#pragma once
#include "base/event.h"
#include "load/mappings.h"

/* Applies those of the events from first up to end. */
void stores_apply(const struct event *first, const struct event *end);
