/* A job and its state for each snapshot point. A job is the part of a campaign that runs on one
 * CPU: jobs share the queues and the coverage map, but schedule independently. */
#pragma once
#include "fuzz/corpus/waiting.h"
#include "fuzz/mutators/input_to_state.h"

/* The corpus entry being mutated, and how many runs it has left. A stage outlives an executor, so
 * that the order of mutations does not depend on when executors are replaced. */
struct stage {
    struct entry *parent; /* NULL between stages */
    const struct entry *donor;
    uint64_t time_used;
    uint32_t runs_left;
};

/* A new corpus entry while it is trimmed: what its new coverage does not need is cut. */
struct trim {
    struct patch patch; /* empty if nothing is being trimmed */
    uint64_t new_coverage;
    uint32_t latest_message, focus;
    uint32_t untried; /* how many of its first changes are still to be tried */
    uint32_t cuts,
        misses; /* how many are left to try in its latest message, and how many may fail in a row */
};

/* Where the deterministic stage has got to in an entry's latest message. */
struct walk {
    const struct entry *entry; /* or NULL */
    uint32_t at, stretch, inversions_left;
    uint8_t mask; /* the next to try on the byte there; 0 while it looks for a byte that matters */
};

#define THRESHOLD_SCALE 65536

/* Of another way to make runs. Each time that it is no faster, the next try waits twice as long. */
struct trial {
    uint32_t losses, batches_to_wait;
};

/* What a job has spent on the main input, or on the other sources. */
struct spending {
    uint64_t time, runs;
    uint32_t yield;
};

struct point {
    const struct world *world;
    const struct snapshot_point *place;
    struct queue *queue;
    struct entry *scanned;
    struct waiting waiting;
    bool is_in_stage; /* the latest mutation was not havoc's */
    struct stage stage;
    struct trim trim;
    struct walk walk;
    struct replacements *replacements, *payloads;
    struct entry *to_inject[PAYLOAD_QUEUES]; /* lists of inputs that wait for payloads, the urgent
                                                ones first */
    uint64_t timeout;
    uint64_t detached_time; /* that its runs have taken after a fork or an exec */
    uint64_t warm_up;       /* duration of an executor's first run; a guess until has_baseline */
    uint32_t runs, finds, inconclusive; /* in the latest batch */
    uint32_t run_limit;                 /* of that batch */
    uint32_t runs_to_find_order;        /* 0 once a run of its schedule is known to end well */
    bool has_baseline, baseline_detaches;
    bool exits_early, is_stateful, ignores_deadlocks;
    enum executor_kind executor;
    struct trial executor_trial, exit_trial;
    uint64_t run_time, restoring_run_time; /* of whole runs, in the latest such batch */
    uint32_t batches_not_restoring;
    bool is_broken; /* its unchanged run fails in the model, so nothing found there would be real */
    /* Scheduler state. */
    int64_t energy;
    uint32_t threshold; /* the energy needed to start a batch, in 1/THRESHOLD_SCALE of one */
    uint32_t yield;
};

/* An incremental snapshot: one taken inside an entry's run, just before its latest message. */
struct incremental {
    bool is_on;
    struct entry parent; /* its targets are NULL until the first run from the snapshot */
    uint32_t targets[TARGET_LIMIT];
};

/* Shared by all of a job's processes. */
struct job {
    struct progress *progress;
    struct effort *efforts; /* one for each message */
    struct random random;
    struct incremental incremental;
    uint64_t max_execs;
    uint64_t nominal_time, start, replay_time, cmplog_time, replacement_time, sharing_time;
    uint64_t payload_time, deterministic_time, slow_entry_time, cutting_runs;
    struct spending main, others;
    bool has_main;
    uint32_t point_count;
    struct point points[]; /* sorted by world, then event */
};

extern struct job *job;

/* Called once, before the jobs are forked. */
void jobs_start(void);
void job_start(uint32_t number, uint64_t seed);
struct progress *job_progress(uint32_t number);
uint64_t job_now(void);
bool job_is_over(void);
/* Forks a child that has its own sender number on the report pipe. */
long job_fork(void);

/* The latest snapshot point from which the whole patch can be applied, or NULL. */
struct point *point_for(struct patch patch);
bool point_batch_goes_on(const struct point *point, uint64_t now, uint64_t deadline);
/* Whether the schedule is all that it has to mutate. */
bool point_is_of_schedule(const struct point *point);
bool point_has_imports(const struct point *point);
void point_learn_warm_up(struct point *point, uint64_t duration);
