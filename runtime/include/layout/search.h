/* What a debugged replay looks out for while it runs, so that Python need not see each step. */
#pragma once
#include <stdint.h>

#define SEARCH_BREAKPOINTS 256
#define SEARCH_WATCHPOINTS 16
#define CHECKPOINT_LIMIT 128

enum search_end {
    SEARCH_GOES_ON = 0, /* it has stopped for another reason, such as its time slice */
    SEARCH_AT_GOAL = 1,
    SEARCH_PAST_GOAL = 2,
    SEARCH_AT_EVENT = 3,
    SEARCH_AT_HIT = 4,
    SEARCH_STEPPED = 5,
    SEARCH_IN_THREAD = 6,
};

/* An event is an arrival at a breakpoint, an access to a watched page, or a call while something is
 * watched. It is a hit if it is an arrival, or changes or reads what is watched. A limit of 0 is
 * none. */
struct search {
    uint64_t breakpoints[SEARCH_BREAKPOINTS];
    uint64_t watched[SEARCH_WATCHPOINTS], watched_sizes[SEARCH_WATCHPOINTS];
    uint32_t breakpoint_count, watched_count;
    uint32_t watches_reads; /* a bit for each */
    uint32_t program_count; /* of the program that all these are for */

    /* The goal is the moment with these hashes, or with no address the next call or fault. */
    uint64_t goal_ticks, goal_address, goal_registers, goal_memory;
    uint32_t has_goal;
    uint32_t only_thread;  /* whose arrivals count */
    uint32_t until_thread; /* it stops once this one runs */
    uint32_t is_repeat;    /* the program's output is not shown, and faults are delivered */
    uint32_t is_patient;   /* the run has no timeout from now on */
    uint32_t end;          /* a result: enum search_end */
    uint64_t event_limit;  /* it stops before this event */
    uint64_t hit_limit;    /* at this hit, or for a watchpoint after it */
    uint64_t step_limit;   /* it runs an instruction at a time, with no breakpoints */
    uint64_t nanoseconds;

    /* These go on from what they are given. */
    uint64_t events, hits, steps;
    uint64_t latest_hit;     /* its event */
    uint64_t latest_watched; /* its watchpoint's address, or 0 */
};

/* With the ticks, these tell one moment of a run from all others. */
struct state_hashes {
    uint64_t registers, memory;
};
