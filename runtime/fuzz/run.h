/* One run of the program from the anchor to its end. */
#pragma once
#include "fuzz/tuning.h"

struct run {
    struct outcome outcome;
    /* Some of the messages that it read and that could be changed from this anchor. */
    uint32_t target_count, targets_seen;
    uint32_t targets[TARGET_LIMIT];
};

/* Before any fork. */
void run_start(void);
/* In a new worker, whose current thread waits at the anchor's call. */
void run_prepare(const struct world *world, const struct anchor *anchor);
/* Leaves the run's coverage in the trace. */
const struct run *run_once(struct patch patch, uint64_t timeout);
/* False once this worker cannot make another run. */
bool run_is_possible(void);
/* A run in a fork, which prepare may change at will. Nothing comes of it but what it shares. */
void run_aside(struct patch patch, uint64_t timeout, void (*prepare)(void));
