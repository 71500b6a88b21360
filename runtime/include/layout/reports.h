/* What the runtime tells Python through its pipe. */
#pragma once
#include <stdint.h>

#define STATUS_FAILURE 125

enum outcome_kind {
    OUTCOME_EXIT = 0,         /* code: the status */
    OUTCOME_SIGNAL = 1,       /* code: the signal of the program's own making */
    OUTCOME_KILLED = 2,       /* code: the signal that came from outside */
    OUTCOME_IDLE = 3,         /* waiting for input that will never come */
    OUTCOME_TIMEOUT = 4,      /* out of processor time */
    OUTCOME_INCONCLUSIVE = 5, /* code: the syscall that the model could not answer */
    OUTCOME_REPLACED = 6,     /* it went on to run another program */
};

struct outcome {
    uint32_t kind;
    uint32_t code;
    uint64_t place;  /* the instruction that faulted, or 0 if it lies in no code */
    uint64_t caller; /* the call that led there, if that is in the C library */
};

enum report_kind {
    REPORT_FAILURE = 0, /* text */
    REPORT_WARNING = 1, /* text */
    REPORT_OUTCOME = 2,
    REPORT_QUEUE = 3,    /* changes, each a struct change and then its bytes */
    REPORT_FINDING = 4,  /* changes */
    REPORT_BASELINE = 5, /* the anchor's unchanged run failed in the model */
};

struct report {
    uint32_t kind;
    uint32_t size; /* of what follows */
    uint32_t world;
    uint32_t anchor;
    uint64_t edges; /* a hash of those that the run took */
    struct outcome outcome;
};
