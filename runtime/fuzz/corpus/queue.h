/* The corpus: patches that reached new coverage, in one queue per snapshot point. All jobs share
 * it. It is lock-free, since an executor could be killed while it held a lock. */
#pragma once
#include "fuzz/random.h"
#include "fuzz/executor/run.h"

enum waiting_list {
    WAITING_FOR_CMPLOG,
    WAITING_FOR_DETERMINISTIC,
    WAITING_LISTS
};

struct entry {
    struct entry *older, *next_waiting[WAITING_LISTS];
    struct patch patch;
    uint32_t latest_message; /* the message whose mutation gave the new coverage */
    uint32_t focus;          /* where in that message the mutation ended, or 0 */
    uint32_t target_count;
    const uint32_t *targets;
    uint64_t time_spent, size;
    uint64_t run_time;    /* 0 until it is measured */
    uint32_t owned_edges; /* edges for which this is the smallest entry */
    uint32_t rarest_edge;
    const struct change_points *change_points; /* or NULL */
    uint8_t sharing_runs, cmplog_runs;
    bool spends_executor;                   /* no snapshot was left after its colorization */
    bool has_vocabulary, has_deterministic; /* it has had those stages */
};

struct queue {
    struct entry *newest;
    uint32_t next_import, imports_end; /* in the plan's queue */
    uint32_t output_finds;
    bool has_baseline;
};

struct bytes patched_bytes(const struct patch *patch, uint32_t index);

void queue_start(void);
/* Shared memory that is never freed. NULL once it is used up. */
void *queue_allocate(size_t size);
/* One that is in no queue, or NULL. */
struct entry *queue_make_entry(struct patch patch, uint32_t latest_message, const struct run *run);
/* Copies the patch into that shared memory. False if there is no room. */
bool queue_copy(struct patch *patch);
/* Both read the last run's trace. queue_count_edges samples it to learn which edges are rare. */
struct entry *queue_add(struct queue *queue, struct patch patch, uint32_t latest_message,
                        const struct run *run);
void queue_count_edges(void);

bool queue_favours(const struct entry *entry);
/* Picks the next entry to mutate, among the newest and a window of others after *scanned. */
struct entry *queue_choose(const struct queue *queue, struct entry **scanned,
                           struct random *random);
struct entry *queue_any(const struct queue *queue, struct entry *from, struct random *random);
