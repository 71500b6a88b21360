/* One run of the program from a snapshot to its end. */
#pragma once
#include "fuzz/tuning.h"

/* Stands in a run's output where the rest of a write was left out. */
#define OUTPUT_CUT 0xff

struct run {
    struct outcome outcome;
    /* Some of the messages that it read and that could be changed from this snapshot. */
    uint32_t target_count, targets_seen;
    uint32_t targets[TARGET_LIMIT];
    uint32_t output_size;
    uint8_t output[OUTPUT_LIMIT]; /* the start of each write */
};

/* Once for each job. */
void run_start(void);
/* In a new executor, whose current thread waits at the snapshot point's call. */
void run_enter(const struct world *world, const struct snapshot_point *snapshot_point);
/* Takes the snapshot there. */
void run_prepare(void);
/* Or else runs the patch until it first meets the message, and takes it then. Later runs may differ
 * only in their targets. False if it never gets there. */
bool run_prepare_incremental(struct patch patch, uint32_t message, uint64_t timeout);
bool run_can_stop_at(const struct world *world, uint32_t message);

/* Leaves the run's coverage in the trace. */
const struct run *run_once(struct patch patch, uint64_t timeout);
/* False once this executor cannot make another run. */
bool run_is_possible(void);
/* A run in a fork, which prepare may change at will. Nothing comes of it but what it shares. */
void run_in_scratch_fork(struct patch patch, uint64_t timeout, void (*prepare)(void));
