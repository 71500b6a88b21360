/* What the runtime tells Python through its pipe, and what Python asks of an inspected replay. */
#pragma once
#include <stdint.h>

#define STATUS_FAILURE 125

enum outcome_kind {
    OUTCOME_EXIT = 0,         /* code: the status */
    OUTCOME_SIGNAL = 1,       /* code: the signal that the program itself caused */
    OUTCOME_KILLED = 2,       /* code: the signal that came from outside */
    OUTCOME_IDLE = 3,         /* waiting for input that will never come */
    OUTCOME_TIMEOUT = 4,      /* out of processor time */
    OUTCOME_INCONCLUSIVE = 5, /* code: the syscall that the model could not answer */
    OUTCOME_REPLACED = 6,     /* it called execve */
    OUTCOME_DEADLOCK = 7,     /* threads wait for each other */
};

struct outcome {
    uint32_t kind;
    uint32_t code;
    uint64_t place;  /* the instruction that faulted, or 0 if it lies in no code */
    uint64_t caller; /* the call that led there, if place is in the C library */
    uint64_t stack;  /* a hash of the return addresses nearest on the stack, stale ones included */
    uint64_t leak;   /* not 0 if the run has shown a sign of uninitialised memory: a hash of that */
    uint32_t detector; /* that has ended the run, or 0 */
    uint32_t row;      /* of tab/reports.tab, for DETECTOR_REPORT */
};

enum report_kind {
    REPORT_FAILURE = 0, /* text */
    REPORT_WARNING = 1, /* text */
    REPORT_OUTCOME = 2,
    REPORT_QUEUE = 3,         /* changes, each a struct change and then its bytes */
    REPORT_FINDING = 4,       /* changes */
    REPORT_BASELINE = 5,      /* the snapshot point's unchanged run failed in the model */
    REPORT_STOP = 6,          /* a struct stop, then its threads, its code and its output */
    REPORT_MEMORY = 7,        /* the bytes that ORDER_READ or ORDER_WRITE could access */
    REPORT_DISAGREEMENT = 16, /* text: the model would have answered a recorded call otherwise */
    REPORT_LACKING = 17,      /* the path of a file for want of which a run is inconclusive */
    REPORT_USE = 18,          /* a struct use */
    REPORT_WALL = 19,         /* a struct wall */
    REPORT_PLAINTEXT = 20,    /* a struct plaintext, then the bytes */
    REPORT_SERVED = 24,       /* a struct served, then the bytes */
    REPORT_SUSPECT = 40,      /* changes */
    REPORT_CALL = 41,         /* a struct listed_call */
};

struct plaintext {
    uint64_t connection;
    uint32_t kind;
    uint32_t call; /* the snapshot point of the last call before it */
    uint64_t has_filled_buffer;
};

/* A comparison that has new code behind it, and that no change of the input could be made to pass.
 */
struct wall {
    uint32_t binary;
    uint32_t address; /* as linked */
};

enum use_kind {
    USE_LOOK = 1, /* its size or content has had a part in an answer */
    USE_READ = 2,
};

struct use {
    uint32_t message;
    uint32_t kind;
    uint32_t position; /* for a rebuilt program, the snapshot point just before that call */
};

struct report {
    uint32_t kind;
    uint32_t size; /* of what follows */
    uint32_t world;
    uint32_t snapshot_point;
    uint64_t edges; /* a hash of the edges that the run covered */
    struct outcome outcome;
};

/* With plan.inspects, a single replay stops for these reasons and reads commands from stdin. */
enum stop_reason {
    STOP_END = 0,   /* the report has the outcome; only after a timeout can it go on */
    STOP_START = 1, /* a program has just been started */
    STOP_FAULT = 2, /* before the fault is delivered to the program */
    STOP_STEP = 3,
    STOP_INTERRUPT = 4, /* the runtime was sent SIGINT */
    STOP_REPORT = 5,    /* before the write that begins a report of the program's runtime */
    STOP_SPAWN = 6,     /* before a fork or an exec */
    STOP_CODE = 7,      /* code has been mapped */
    STOP_SEARCH = 8,    /* struct search says why */
};

struct stop {
    uint64_t fault_address;
    uint64_t fault_error; /* the processor's error code */
    uint64_t vectors;     /* the address of the current thread's XSAVE area */
    uint64_t now;         /* the model's time, on the clock of the events */
    uint64_t hung_up_at;  /* when the model closed the peers of an idle program, or 0 */
    uint64_t ticks;       /* calls, and faults that were delivered */
    uint64_t search;      /* the address of the struct search */
    uint32_t is_in_call;  /* its syscall instruction has run */
    uint32_t has_ticked;  /* for the call or fault that it is stopped in */
    uint32_t is_tree;     /* it has real processes, and so can have no checkpoint */
    uint32_t horizon;     /* the index of the latest event whose input the program has been given */
    int32_t fault_code;   /* si_code */
    uint32_t fault_signal; /* 0 unless it is stopped at a fault */
    uint32_t reason;
    uint32_t program_count; /* started so far, by the process and its ancestors */
    uint32_t thread_count;  /* the current one is first */
    uint32_t code_count;
    uint32_t output_size; /* of the latest output to descriptor 2 */
};

struct stopped_thread {
    uint64_t registers[18]; /* in the order of struct sigcontext */
    uint64_t address;       /* where the registers are stored, for ORDER_WRITE */
    uint64_t fs_base;
    uint32_t id;
    uint32_t number; /* from 1, in the order of creation */
    uint32_t holder; /* the number of the thread that holds the lock that it waits for, or 0 */
    uint32_t is_joining;
};

/* An executable mapping of one of the plan's binaries. */
struct mapped_code {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint32_t binary;
};

#define ORDER_SIZE_LIMIT 65536

enum order_kind {
    ORDER_READ = 0,
    ORDER_WRITE = 1, /* the bytes follow; read-only memory is written too */
    ORDER_RESUME = 2,
    ORDER_HASH = 3, /* the reply is a struct state_hashes */
    /* The address is a checkpoint's number. The first two are answered with a stop. */
    ORDER_CHECKPOINT = 4,
    ORDER_RESTORE = 5,
    ORDER_DROP = 6,
};

enum resume_flag {
    RESUME_STEPS = 1,
    RESUME_STOPS_AT_FAULTS = 2,
    RESUME_DELIVERS = 4,     /* delivers the fault; otherwise its instruction is retried */
    RESUME_SETS_TIMEOUT = 8, /* to size milliseconds from now; 0: never */
    RESUME_SEARCHES = 16,
    RESUME_STOPS_AT_REPORT = 32,
    RESUME_STOPS_AT_SPAWN = 64,
    RESUME_STOPS_AT_CODE = 128,
};

struct order {
    uint32_t kind;
    uint32_t flags;
    uint64_t address;
    uint64_t size;
};
