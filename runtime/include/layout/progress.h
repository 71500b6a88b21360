/* The counters that a campaign shares with Python. */
#pragma once
#include "include/layout/tables.h"

/* The kind of a report that holds a piece of another. Its world says who sent it. */
#define REPORT_PIECE 255

/* Each job has its own, with its efforts, starting on a page. */
struct progress {
    uint64_t execs;
    uint64_t edges;
    uint64_t timeouts;
    uint64_t repeats;
    uint64_t unstable_repeats;
    uint64_t lost_executors;
    uint64_t digest; /* of every run's coverage and outcome, if the plan is repeatable */
    uint64_t stop;
    uint64_t inconclusive[CALL_LIMIT];
};

/* After struct progress, one for each message. */
struct effort {
    uint64_t execs;
    uint64_t finds;
};
