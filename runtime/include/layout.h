/* Every layout that C and Python share. Private: envfuzz/layout.py reads this file, so keep to
 * one field a line, numeric #defines, enums and structs. */
#pragma once
#include <stdint.h>

/* The runtime maps these files at fixed addresses, so Python writes real pointers into them. */
#define PLAN_ADDRESS 0x6e2000000000
#define LOG_ADDRESS 0x6e8000000000

#define PAGE 4096
#define CALL_LIMIT 512
#define ERROR_LIMIT 134
#define WEIGHT_LIMIT 256
#define NO_NODE 0xffffffff
#define STATUS_FAILURE 125

/* ---- The event log. Recordings store it, so this part changes only with their version. ---- */

/* Each event but a note means: this thread's wait is over, and it runs until the next event. */
enum event_kind {
    EVENT_UNFINISHED = 0,  /* withdrawn, or its process was killed before it filled the event */
    EVENT_START = 1,       /* a program is loaded; parts: enum start_part */
    EVENT_CALL = 2,        /* a syscall; after a fork, args[5] is the new process */
    EVENT_INSTRUCTION = 3, /* number: enum instruction; args: eax, ecx before; rax to rdx after */
    EVENT_SIGNAL = 4,      /* number: the signal; args[0]: the mask in force; part: siginfo */
    EVENT_END = 5,         /* number: the fatal signal or 0; result: the exit status */
    EVENT_PREEMPTED = 6,   /* stopped between calls; parts: general and vector registers */
    EVENT_RESUMED = 7,     /* a preempted thread goes on */
    /* Notes: more about the event before. */
    EVENT_SURVEY = 16,     /* a syscall of the recorder, whose answer the model may need */
    EVENT_DESCRIPTOR = 17, /* args: enum descriptor_field; parts: enum descriptor_part */
    EVENT_CONTENT = 18, /* args: descriptor, offset; result: size; part: the bytes, unless zeros */
    EVENT_BINARY = 19,  /* the mapping is of the ELF object whose path is the part */
    EVENT_MEMORY = 20,  /* args: address, size, log offset of the bytes unless they are a part */
    EVENT_WARNING = 21, /* part: text for the user */
    EVENT_FAILURE = 22, /* part: why the recorder gave up */
    EVENT_SEGMENT = 23, /* args: the size of the System V segment that was attached */
};

enum event_flag {
    EVENT_TO_STDOUT = 1,
    EVENT_TO_STDERR = 2,
    EVENT_FROM_LOADER = 4,
    EVENT_BEFORE_CALL = 8,   /* the signal came first, and the call starts again after it */
    EVENT_FROM_OUTSIDE = 16, /* the end was not the program's own doing */
    EVENT_FAULT = 32,        /* the end came from a fault, which replay has to run into */
};

enum instruction {
    INSTRUCTION_RDTSC = 0,
    INSTRUCTION_RDTSCP = 1,
    INSTRUCTION_CPUID = 2,
};

enum start_part {
    START_PROGRAM = 0,
    START_LOADER = 1,
    START_NAME = 2,
    START_ARGUMENTS = 3,
    START_ENVIRONMENT = 4,
    START_FACTS = 5,
};

/* What a new program learns from the kernel without asking. */
struct start_facts {
    uint64_t auxiliary[64];
    uint8_t random[16];
    uint64_t stack_size;
    uint64_t blocked_signals;
    uint64_t ignored_signals;
    uint64_t traps_cpuid;
};

enum descriptor_field {
    DESCRIPTOR_NUMBER = 0,
    DESCRIPTOR_FLAGS = 1, /* F_GETFL, with O_CLOEXEC added */
    DESCRIPTOR_OFFSET = 2,
    DESCRIPTOR_DOMAIN = 3,
    DESCRIPTOR_TYPE = 4,
    DESCRIPTOR_PROTOCOL = 5,
};

enum descriptor_part {
    DESCRIPTOR_PATH = 0,
    DESCRIPTOR_STAT = 1,
    DESCRIPTOR_LOCAL = 2,
    DESCRIPTOR_REMOTE = 3,
};

/* Followed by its parts. Sizes are multiples of 8. */
struct event {
    uint32_t size;
    uint8_t kind;
    uint8_t flags;
    uint16_t number;
    uint32_t process;
    uint32_t thread;
    uint64_t time; /* CLOCK_MONOTONIC in nanoseconds, once the event was over */
    int64_t result;
    uint64_t args[6];
};

enum direction {
    DIRECTION_IN = 1,  /* the kernel fills it */
    DIRECTION_OUT = 2, /* the program supplies it */
    DIRECTION_INOUT = 3,
    DIRECTION_FAIL = 4, /* of a request: refused without being run */
};

/* How to get from an argument to the bytes of a part. */
enum shape {
    SHAPE_PLAIN = 0,
    SHAPE_STRING = 1,
    SHAPE_IOVEC = 2,
    SHAPE_MESSAGE_DATA = 3,
    SHAPE_MESSAGE_NAME = 4,
    SHAPE_MESSAGE_CONTROL = 5,
    SHAPE_MESSAGE_TOTALS = 6,
};

/* Followed by its bytes, padded to a multiple of 8. */
struct part {
    uint32_t size;
    uint16_t index; /* which message of sendmmsg or recvmmsg */
    uint8_t argument;
    uint8_t form; /* enum shape * 4 + enum direction */
};

/* The fields of a message header that the kernel writes. */
struct message_totals {
    uint32_t name_size;
    uint32_t control_size;
    uint32_t flags;
    uint32_t data_size;
};

/* The page before the log, while it is being written. */
struct log_header {
    uint64_t size;
    uint64_t process_count;
    uint64_t error; /* the errno that stopped the log from growing */
};

/* ---- The tables of tab/, compiled. ---- */

enum argument_type {
    ARGUMENT_ANY = 0, /* may be left unset by the caller */
    ARGUMENT_INT = 1,
    ARGUMENT_FLAGS = 2,
    ARGUMENT_LONG = 3,
    ARGUMENT_FD = 4,
    ARGUMENT_DIRFD = 5,
    ARGUMENT_ADDRESS = 6,
    ARGUMENT_PATH = 7,
    ARGUMENT_STRING = 8,
    ARGUMENT_BUFFER = 9,
    ARGUMENT_IOVEC = 10,
    ARGUMENT_MSGHDR = 11,
    ARGUMENT_MMSGHDR = 12,
    ARGUMENT_REQUEST = 13, /* described by the ioctl, fcntl or prctl table */
};

/* A buffer's size is its unit times this. */
enum length {
    LENGTH_ONE = 0,
    LENGTH_RESULT = 1,   /* the result, but no more than the operand */
    LENGTH_ARGUMENT = 2, /* the operand */
    LENGTH_POINTED = 3,  /* the int that the operand points to, before or after: the lesser */
    LENGTH_BITS = 4,     /* enough 64-bit words for as many bits as the operand */
    LENGTH_PAGES = 5,    /* the number of pages in as many bytes as the operand */
    LENGTH_HEADED = 6,   /* not a product: the unit, and then as many bytes as the operand */
};

struct argument {
    uint8_t type;
    uint8_t direction;
    uint8_t length;
    uint8_t operand;
    uint32_t unit;
};

enum treatment {
    TREATMENT_UNLISTED = 0,
    TREATMENT_MODEL = 1,
    TREATMENT_RECALL = 2,
    TREATMENT_SUCCEED = 3,
    TREATMENT_DECLINED = 4,
};

struct call_row {
    const char *name;
    uint8_t treatment;
    uint8_t result_type;
    uint8_t argument_count;
    struct argument arguments[6];
};

struct request_row {
    const char *name;
    uint32_t call;
    uint32_t value;
    uint32_t direction;
    uint32_t size;
};

/* ---- The world: what the recording shows of files, streams and their contents. ---- */

enum node_kind {
    NODE_FILE = 0,
    NODE_DIRECTORY = 1,
    NODE_LINK = 2,
    NODE_STREAM = 3, /* a terminal, a device, or a pipe whose other end is elsewhere */
    NODE_SOCKET = 4,
    NODE_PIPE = 5, /* one end of a pipe or socket pair that stays inside the process */
    NODE_NULL = 6,
    NODE_ZERO = 7,
    NODE_RANDOM = 8,
    NODE_EPOLL = 9,
    NODE_EVENTFD = 10,
    NODE_TIMERFD = 11,
    NODE_SIGNALFD = 12,
    NODE_NEWS = 13, /* the signals from outside, or the ends of children */
};

enum node_flag {
    NODE_TERMINAL = 1,
    NODE_SIZE_UNTRUE = 2, /* stat does not tell its size, as in /proc */
    NODE_LISTENS = 4,
    NODE_HANGS_UP = 8, /* its peer closes it once nothing else can happen */
};

enum message_flag {
    MESSAGE_ZEROS = 1,   /* a blank stretch of a file */
    MESSAGE_AWAITED = 2, /* the program asked once before it was there */
    MESSAGE_END = 4,     /* end of file, or the error in value */
    MESSAGE_HOLE = 8,    /* a stretch of a file that the recording does not hold */
};

/* One input: a stretch of a file or stream, a datagram, a connection or a signal. */
struct message {
    const uint8_t *data;
    const struct event *event; /* the call that received it; NULL in a file */
    int64_t value;             /* a file offset, a connection's node, an error, a pid, or the index
 of the event that describes the first descriptor passed with it */
    uint64_t size;
    uint64_t prompt; /* how many bytes the program had written to the socket when it came */
    uint32_t node;
    uint32_t arrival; /* the index of the first event at which it was there */
    uint32_t anchor;  /* the first event at which the program could tell that it had changed */
    uint32_t index;   /* which message of recvmmsg */
    uint32_t weight;  /* its share of the mutations, out of WEIGHT_LIMIT; 0: never mutated */
    uint32_t limit;   /* the largest size that it could have had */
    uint32_t flags;
};

struct address {
    uint32_t size;
    uint8_t bytes[128];
};

struct node {
    const char *target; /* a directory's path, or a link's text */
    uint64_t size;
    uint32_t kind;
    uint32_t flags;
    uint32_t console; /* 1 or 2 if opening it gives the program's stdout or stderr */
    uint32_t first_message;
    uint32_t message_count;
    uint32_t peer;
    uint32_t binary; /* its index in the plan's binaries plus one, or 0 */
    uint32_t maker;  /* socket, socketpair, pipe or inotify_init, which may make it again */
    uint32_t domain;
    uint32_t type;
    uint32_t protocol;
    int32_t bind_result;
    int32_t connect_result;
    struct address bound; /* as the program gave them to bind and connect */
    struct address connected;
    struct address local; /* as the kernel reported them */
    struct address remote;
    uint64_t status[18]; /* struct stat */
};

/* What an absolute path led to, from some time on, as far as that was not the program's doing. */
struct name {
    const char *path;
    uint64_t since;
    int32_t node; /* with links followed; negative: the error that looking it up gave */
    int32_t link; /* the node of the link itself, or -1 */
};

/* A recorded answer that may be given again to the same question. */
struct answer {
    const struct event *event;
    const char *path; /* absolute, if the call has one */
    uint32_t number;  /* of the call; CALL_LIMIT for cpuid */
    uint32_t node;    /* of its first descriptor */
    uint32_t arrival;
};

/* A place in the recording at which a snapshot is taken. */
struct anchor {
    const uint32_t *messages;
    uint32_t message_count;
    uint32_t event;
    uint32_t weight;
};

/* A recorded look at the clock. */
struct reading {
    uint64_t time;
    uint32_t busy; /* nanoseconds since the previous one, or since the process last waited */
    uint32_t event;
};

/* A descriptor that a process starts with. */
struct inherited {
    uint64_t offset;
    uint32_t number;
    uint32_t flags;
    uint32_t node;
    uint32_t console;
    uint32_t shares; /* a lower number that has the same open file, or its own */
};

/* Of one process, from its fork to its end. Events are counted from its first. */
struct world {
    const struct node *nodes;
    const struct message *messages;
    const struct name *names;     /* sorted by path, then time; the first of a path holds from 0 */
    const struct answer *answers; /* sorted by call number, then arrival */
    const uint32_t *event_nodes;  /* for each event, the node that it opens */
    const struct reading *readings;
    const struct inherited *inherited;
    const uint32_t *lineage;      /* its ancestors from the first process on, then itself */
    const struct anchor *anchors; /* sorted by event */
    const char *directory;
    uint64_t end_time;
    uint64_t new_status[18]; /* the struct stat of a file that the program makes */
    uint32_t reading_count;
    uint32_t inherited_count;
    uint32_t generations;
    uint32_t anchor_count;
    uint32_t first_message; /* the number that the user sees for message 0 */
    uint32_t pid;
    uint32_t node_count;
    uint32_t message_count;
    uint32_t name_count;
    uint32_t answer_count;
    uint32_t random_node;
    uint32_t signal_node;
    uint32_t child_node;
};

/* ---- The plan: what Python asks one launch of the runtime to do. ---- */

enum mode {
    MODE_RECORD = 0,
    MODE_REPLAY = 1,
    MODE_FUZZ = 2,
};

/* The values are those of rewriter.overlay.RegionKind. */
enum region_kind {
    REGION_TEXT = 1,
    REGION_CODE = 2,
    REGION_DATA = 3,
    REGION_COUNTERS = 4,
    REGION_HOOK_SLOT = 5,
    REGION_TRAPS = 6,
};

struct region {
    uint64_t kind;
    int64_t address;
    uint64_t size;
    uint64_t offset;        /* in the plan's file */
    uint64_t source_offset; /* of the original of REGION_TEXT, in the object's file */
};

struct binary {
    const char *path;
    const struct region *regions;
    const uint32_t *comparisons; /* sorted link-time addresses */
    uint64_t code_offset;        /* of an executable segment, in the file and as linked */
    uint64_t code_address;
    uint32_t region_count;
    uint32_t comparison_count;
    uint32_t first_counter;
    int32_t fd;
    uint32_t is_c_library;
};

struct change {
    const uint8_t *data;
    uint32_t message;
    uint32_t size;
};

struct patch {
    const struct change *changes; /* sorted by message */
    uint32_t count;
    uint32_t anchor; /* the earliest of its messages' anchors */
    uint32_t world;
};

struct token {
    const uint8_t *data;
    uint64_t size;
};

enum emulation {
    EMULATION_FATAL = 0,
    EMULATION_WARN = 1,
    EMULATION_SILENT = 2,
};

enum verbosity {
    VERBOSITY_QUIET = 0,
    VERBOSITY_OUTPUT = 1,
    VERBOSITY_CHANGES = 2,
    VERBOSITY_CALLS = 3,
};

struct plan {
    const struct call_row *calls;       /* CALL_LIMIT of them */
    const struct request_row *requests; /* sorted by call, then value */
    const char *const *errors; /* ERROR_LIMIT of them: "ENOENT (No such file or directory)" */
    const struct binary *binaries;
    const struct world *worlds; /* needed only where the model may have to answer */
    const struct patch *queue;  /* what earlier campaigns kept */
    const struct token *tokens; /* the user's, and then those found in the program */
    const char *program;
    struct patch patch;
    uint64_t size;
    uint64_t log_offset; /* when recording, the log follows the plan in its file */
    uint64_t log_size;
    uint64_t seed;
    uint64_t max_execs;
    uint32_t mode;
    uint32_t request_count;
    uint32_t binary_count;
    uint32_t process_count;
    uint32_t world_count;
    uint32_t queue_count;
    uint32_t given_token_count;
    uint32_t token_count;
    uint32_t counter_count;
    int32_t runtime_fd;
    int32_t log_fd;
    int32_t report_fd;
    int32_t progress_fd;
    uint32_t
        has_patch; /* replay its process alone, even if it is empty; otherwise, every process */
    uint32_t refuses_fork;
    uint32_t emulation;
    uint32_t verbosity;
    uint32_t hex;
    uint32_t timeout_ms;
    uint32_t depth;
    uint32_t fork_each_run;
    uint32_t blackbox;
    uint32_t repeatable; /* schedule by counting executions, not by the clock */
};

/* ---- What the runtime tells Python. ---- */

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

/* Shared with Python while fuzzing. */
struct progress {
    uint64_t execs;
    uint64_t edges;
    uint64_t timeouts;
    uint64_t repeats;
    uint64_t unstable_repeats;
    uint64_t lost_workers;
    uint64_t digest; /* of every run's coverage and outcome, if the plan is repeatable */
    uint64_t stop;
    uint64_t inconclusive[CALL_LIMIT];
};

/* After struct progress, one for each message. */
struct effort {
    uint64_t execs;
    uint64_t finds;
};
