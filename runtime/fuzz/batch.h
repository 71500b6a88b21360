/* A worker's life: runs from one anchor until its time is up. */
#pragma once
#include "fuzz/queue.h"

/* A spell of mutating one entry. It outlives a worker, so that the order of mutations does not
 * depend on when workers are replaced. */
struct turn {
    struct entry *parent; /* NULL between turns */
    const struct entry *donor;
    uint64_t start;
    uint32_t runs_left;
};

/* What the campaign knows of one anchor. */
struct site {
    const struct world *world;
    const struct anchor *anchor;
    struct queue queue;
    struct turn turn;
    struct effort *efforts; /* of its world's messages */
    uint64_t timeout;
    uint32_t imported;                  /* how far it has got through the plan's queue */
    uint32_t runs, finds, inconclusive; /* in the latest batch */
    uint64_t warm_up;
    bool is_broken; /* its unchanged run fails in the model, so nothing found there would be real */
    /* The scheduler's. */
    int64_t credit;
    uint32_t yield;
};

/* Shared by all of a campaign's processes. */
struct campaign {
    struct progress *progress;
    struct random random;
    uint64_t start, walk_time, watching_time;
    uint32_t site_count;
    struct site sites[];
};

uint64_t campaign_now(const struct campaign *campaign);
bool campaign_is_over(const struct campaign *campaign);
NORETURN void batch_run(struct campaign *campaign, struct site *site, uint64_t deadline);
