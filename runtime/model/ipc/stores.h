/* The log's stores to shared memory, as they bear on the mappings of the running process. */
#pragma once
#include "base/event.h"
#include "base/plan.h"
#include "load/mappings.h"

/* From this event to the end of its recording. */
#define FOR_EACH_EVENT(each, first)                                                                \
    for (const struct event *each = (first);                                                       \
         (uint64_t)each < LOG_ADDRESS + plan->log_size && each->size; each = event_next(each))

/* The next event or note of the same process, or NULL. */
const struct event *log_next_of_process(const struct event *event);

/* Where in the mapping a part of an EVENT_STORES goes, with its bytes. 0 if it is not for it. */
uint64_t stores_place(const struct mapping *mapping, const struct part *part, struct bytes *bytes);
/* Applies those of the events from first up to end. */
void stores_apply(const struct event *first, const struct event *end);
