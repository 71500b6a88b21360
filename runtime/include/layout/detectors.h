/* Errors that do not crash. See docs/detectors.md. */
#pragma once
#include <stdint.h>

/* A run that one of these ends counts as aborted. Each is also a bit of the plan's detectors. */
enum detector {
    DETECTOR_REPORT = 1, /* the program's own runtime has reported an error; always on */
    DETECTOR_INJECTION = 2,
    DETECTOR_TRAVERSAL = 4,
    DETECTOR_UNINIT = 8,
};

/* A row of tab/reports.tab: what a runtime writes to descriptor 2. */
struct report_marker {
    const char *text;
    uint32_t is_whole; /* the write holds nothing else */
    uint32_t row;
};

/* The fresh heap memory of a campaign holds the first. Zero and the second are compared with it. */
#define FIRST_FILL 0xbe
#define SECOND_FILL 0x41

/* How the heap checker fills fresh blocks, which it numbers from 1. */
struct filling {
    uint64_t count;      /* later blocks get zeros */
    uint64_t last_block; /* the run aborts as it allocates this one, if not 0 */
    uint64_t last_call;  /* it aborts at this call, counted from 1, if not 0 */
    uint32_t byte;
    uint32_t waits;       /* until the run has left its recording */
    uint32_t lists_calls; /* as struct listed_call */
};

struct listed_call {
    uint64_t site; /* a hash of the number, the instruction and the stack pointer */
    uint64_t data; /* a hash of what it writes, and of its paths */
};
