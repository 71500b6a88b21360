/* One run of the program from a snapshot to its end. */
#pragma once
#include "fuzz/tuning.h"
#include "model/proc/outcome.h"

/* Marks the place in a run's output where the rest of a write was cut off. */
#define OUTPUT_CUT 0xff

/* How an executor gets from one run to the next. */
enum executor_kind {
    EXECUTOR_RESTORING,
    EXECUTOR_FORKING,
    EXECUTOR_PERSISTENT,
};

struct run {
    struct outcome outcome;
    bool has_exited_early;
    bool has_detached; /* it went on through a fork or an exec, in real processes of its own */
    uint64_t detached_at;
    /* A sample of the messages that the run read and that can be mutated from this snapshot. */
    uint32_t target_count, targets_seen;
    uint32_t targets[TARGET_LIMIT];
    uint32_t state_count, states[STATE_LIMIT]; /* a hash of how each reply in text begins */
    bool has_sink;
    uint32_t new_sink; /* the key of its first that no kept run had */
    uint32_t output_size;
    uint8_t output[OUTPUT_LIMIT]; /* the start of each write */
};

static inline bool run_has_ended_well(const struct run *run)
{
    enum outcome_kind kind = run->outcome.kind;
    return kind != OUTCOME_TIMEOUT && kind != OUTCOME_INCONCLUSIVE && kind != OUTCOME_DEADLOCK &&
           !outcome_is_fault(run->outcome);
}

/* Once for each job. */
void run_start(void);
/* In a new executor, whose current thread waits at the snapshot point's call.*/
void run_enter(const struct world *world, const struct snapshot_point *snapshot_point,
               enum executor_kind kind, uint64_t *detached_time);
/* Takes the snapshot at the snapshot point. */
void run_prepare(void);
/* Takes an incremental snapshot instead: runs the patch until it first reaches the message. Later
 * runs may change only messages not yet read. False if the run never gets there. */
bool run_prepare_incremental(struct patch patch, uint32_t message, uint64_t timeout);
bool run_can_stop_at(uint32_t message);

/* Leaves the run's coverage in the trace. */
const struct run *run_once(struct patch patch, uint64_t timeout);
/* The same, but it ends at the first exit point. */
const struct run *run_to_exit_point(struct patch patch, uint64_t timeout);
/* A run that starts a process asks this, and exits early at that call if so. NULL is no limit. */
void run_limit_detaching(bool (*has_detached_enough)(uint64_t detached_time));
/* The same as run_once, after exits_prepare_watching. */
const struct run *run_watched(struct patch patch, uint64_t timeout);
/* The same as run_once, with another byte in the heap blocks that it allocates. */
const struct run *run_with_fill(struct patch patch, uint64_t timeout, uint8_t byte);
/* False once this executor cannot make another run. */
bool run_is_possible(void);
/* Of the latest run. */
bool run_has_detached(void);
/* Runs in a throwaway fork, which prepare may alter freely. Only shared memory outlives it. */
void run_in_scratch_fork(struct patch patch, uint64_t timeout, void (*prepare)(void));
/* In such a fork. */
bool run_has_passed_exit_point(void);
