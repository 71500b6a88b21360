/* What a campaign knows of each snapshot point. A job is the share of a campaign that one processor
 * runs: jobs have the queues and the coverage in common, and schedule on their own. */
#pragma once
#include "fuzz/mutators/input_to_state.h"

/* A spell of mutating one entry. It outlives an executor, so that the order of mutations does not
 * depend on when executors are replaced. */
struct stage {
    struct entry *parent; /* NULL between turns */
    const struct entry *donor;
    uint64_t time_used;
    uint32_t runs_left;
};

/* A patch with new coverage, which is being rid of the changes that play no part in that. */
struct trim {
    struct patch patch; /* empty if there is none */
    uint64_t new_coverage;
    uint32_t latest_message;
    uint32_t untried; /* so many of its first changes */
};

#define THRESHOLD_SCALE 65536

struct point {
    const struct world *world;
    const struct snapshot_point *place;
    struct queue *queue;
    struct effort *efforts; /* of its world's messages */
    struct entry *scanned;
    struct stage stage;
    struct trim trim;
    struct replacements *replacements;
    uint64_t timeout;
    uint64_t
        warm_up; /* how long an executor's first run takes: a guess until there is a baseline */
    uint32_t runs, finds, inconclusive; /* in the latest batch */
    bool has_baseline;
    bool is_broken; /* its unchanged run fails in the model, so nothing found there would be real */
    /* The scheduler's. */
    int64_t energy;
    uint32_t
        threshold; /* the part of a batch that it saves up beforehand, out of THRESHOLD_SCALE */
    uint32_t yield;
};

/* A spell with the snapshot inside an entry's run, just before its latest message. */
struct incremental {
    bool is_on;
    struct entry parent; /* its targets are NULL until they are known from there */
    uint32_t targets[TARGET_LIMIT];
};

/* Shared by all of a job's processes. */
struct job {
    struct progress *progress;
    struct random random;
    struct incremental incremental;
    uint64_t max_execs;
    uint64_t nominal_time, start, replay_time, cmplog_time;
    uint32_t point_count;
    struct point points[]; /* sorted by world, then event */
};

extern struct job *job;

/* Once, before the jobs part. */
void jobs_start(void);
void job_start(uint32_t number, uint64_t seed);
struct progress *job_progress(uint32_t number);
uint64_t job_now(void);
bool job_is_over(void);
/* A fork that may report. */
long job_fork(void);

/* The last one from which all of the patch can be applied, or NULL. */
struct point *point_for(struct patch patch);
bool point_has_imports(const struct point *point);
void point_learn_warm_up(struct point *point, uint64_t duration);
