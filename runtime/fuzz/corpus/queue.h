/* The patches that reached new coverage, kept by snapshot point. All jobs share them, with no lock
 * that a dying executor could take with it. */
#pragma once
#include "fuzz/random.h"
#include "fuzz/executor/run.h"

struct entry {
    struct entry *older;
    struct patch patch;
    uint32_t latest_message; /* the one whose change earned it its place */
    uint32_t target_count;
    const uint32_t *targets;
    uint64_t time_spent, size;
    uint32_t owned_edges; /* those that no smaller entry takes */
    uint32_t rarest_edge;
    bool has_cmplog; /* its comparisons have been looked at */
};

struct queue {
    struct entry *newest;
    uint32_t next_import, imports_end; /* in the plan's queue */
    uint32_t output_finds;
    bool has_baseline;
};

struct bytes patched_bytes(const struct patch *patch, const struct world *world, uint32_t index);

void queue_start(void);
/* Shared memory that is never freed. NULL once it is used up. */
void *queue_allocate(size_t size);
/* Moves the patch there. False if there is no room. */
bool queue_copy(struct patch *patch);
/* These two use the trace. The second learns from it which edges are rare. */
void queue_add(struct queue *queue, struct patch patch, uint32_t latest_message,
               const struct run *run);
void queue_count_edges(void);

bool queue_favours(const struct entry *entry);
/* Looks at the newest entries, and at a stretch of the others that starts at *scanned. */
struct entry *queue_choose(const struct queue *queue, struct entry **scanned,
                           struct random *random);
struct entry *queue_any(const struct queue *queue, struct entry *from, struct random *random);
