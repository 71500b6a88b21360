/* The counters that a campaign shares with Python. */
#pragma once
#include "include/layout/tables.h"

/* The report kind for a fragment of a larger report. Its world field holds the sender. */
#define REPORT_PIECE 255
#define LACKING_LIMIT 32
#define ACTIVITY_LIMIT 8
#define PROFILED_MODULE_LIMIT 512

/* What an executor is doing when the watchdog ticks. */
enum activity {
    ACTIVITY_PROGRAM = 0,
    ACTIVITY_GENERATED = 1, /* code that the program made as it ran */
    ACTIVITY_MODEL = 2,
    ACTIVITY_RESTORE = 3,
    ACTIVITY_FUZZER = 4,
};

/* One for each job, page-aligned, and followed by that job's array of struct effort. */
struct progress {
    uint64_t execs;
    uint64_t edges;
    uint64_t timeouts;
    uint64_t early_exits;
    uint64_t repeats;
    uint64_t unstable_repeats;
    uint64_t lost_executors;
    uint64_t digest; /* of every run's coverage and outcome, if the plan is repeatable */
    uint64_t stop;
    uint64_t replay_time;
    uint64_t ticks[ACTIVITY_LIMIT];
    uint64_t module_ticks[PROFILED_MODULE_LIMIT]; /* for each of the plan's binaries */
    uint64_t disagreements;          /* the most that one replay up to a snapshot point has had */
    uint64_t lacking[LACKING_LIMIT]; /* hashes of the paths that have been reported as lacking */
    uint64_t inconclusive[CALL_LIMIT];
};

/* The runs spent on one message, and the new corpus entries that they produced. */
struct effort {
    uint64_t execs;
    uint64_t finds;
    uint64_t time; /* of its snapshot point's batches, if it is the first message there */
};
