/* What a campaign knows of each anchor. A lane is the share of a campaign that one processor runs:
 * lanes have the queues and the coverage in common, and schedule on their own. */
#pragma once
#include "fuzz/hints.h"

/* A spell of mutating one entry. It outlives a worker, so that the order of mutations does not
 * depend on when workers are replaced. */
struct turn {
    struct entry *parent; /* NULL between turns */
    const struct entry *donor;
    uint64_t time_used;
    uint32_t runs_left;
};

/* A patch with new coverage, which is being rid of the changes that play no part in that. */
struct find {
    struct patch patch; /* empty if there is none */
    uint64_t novelty;
    uint32_t latest_message;
    uint32_t untried; /* so many of its first changes */
};

#define THRIFT_SCALE 65536

struct site {
    const struct world *world;
    const struct anchor *anchor;
    struct queue *queue;
    struct effort *efforts; /* of its world's messages */
    struct entry *scanned;
    struct turn turn;
    struct find find;
    struct hints *hints;
    uint64_t timeout;
    uint64_t warm_up; /* how long a worker's first run takes: a guess until there is a baseline */
    uint32_t runs, finds, inconclusive; /* in the latest batch */
    bool has_baseline;
    bool is_broken; /* its unchanged run fails in the model, so nothing found there would be real */
    /* The scheduler's. */
    int64_t credit;
    uint32_t thrift; /* the part of a batch that it saves up beforehand, out of THRIFT_SCALE */
    uint32_t yield;
};

/* A spell with the snapshot inside an entry's run, just before its latest message. */
struct descent {
    bool is_on;
    struct entry parent; /* its targets are NULL until they are known from there */
    uint32_t targets[TARGET_LIMIT];
};

/* Shared by all of a lane's processes. */
struct lane {
    struct progress *progress;
    struct random random;
    struct descent descent;
    uint64_t max_execs;
    uint64_t nominal_time, start, walk_time, watching_time;
    uint32_t site_count;
    struct site sites[]; /* sorted by world, then event */
};

extern struct lane *lane;

/* Once, before the lanes part. */
void sites_start(void);
void sites_start_lane(uint32_t number, uint64_t seed);
struct progress *lane_progress(uint32_t number);
uint64_t lane_now(void);
bool lane_is_over(void);
/* A fork that may report. */
long lane_fork(void);

/* The last one from which all of the patch can be applied, or NULL. */
struct site *site_for(struct patch patch);
bool site_has_imports(const struct site *site);
void site_learn_warm_up(struct site *site, uint64_t duration);
