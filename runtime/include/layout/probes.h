/* Optional parts of the plan: heap checks on loads and stores, and gcov's data. */
#pragma once
#include <stdint.h>

/* Further kinds of report. Only a launch that asks for them gets them. */
enum probe_report_kind {
    REPORT_ACCESS = 32,  /* outcome.place is the instruction; text: its module and offset */
    REPORT_PROFILE = 33, /* a path, a NUL, and what the program wrote to that file */
};

/* What happens on an access that the heap checker does not allow. */
enum check_mode {
    CHECKS_ENFORCE = 0, /* in a changed run, the program aborts */
    CHECKS_DRY_RUN = 1, /* the access that would abort is reported, and the replay ends */
    CHECKS_LEARN = 2,   /* each is reported, and the program goes on */
};

struct checks {
    const uint64_t *suppressed; /* instructions whose bad accesses occur in the recording too */
    uint32_t suppressed_count;
    uint32_t mode;
};

/* A function that writes a module's gcov counters, as it would at exit. */
struct dumper {
    uint64_t offset; /* in the binary's file */
    uint32_t binary;
};

struct profiling {
    const struct dumper *dumpers;
    uint32_t dumper_count;
};
