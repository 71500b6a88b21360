/* The patches that reached new coverage, kept by anchor. All workers share them. */
#pragma once
#include "fuzz/random.h"
#include "fuzz/run.h"

struct entry {
    struct entry *older;
    struct patch patch;
    uint32_t latest_message; /* the one whose change earned it its place */
    uint32_t target_count;
    const uint32_t *targets;
    uint64_t time_spent, time_price; /* it is charged the product */
    bool was_watched;                /* its comparisons have been looked at */
};

struct queue {
    struct entry *newest;
    uint32_t count;
};

void queue_start(void);
/* Copies the patch. False if there is no room left. */
bool queue_add(struct queue *queue, struct patch patch, uint32_t latest_message,
               const struct run *run, bool has_new_edge);
struct entry *queue_choose(const struct queue *queue, struct random *random);
const struct entry *queue_any(const struct queue *queue, struct random *random);
