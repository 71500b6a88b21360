/* The plan: what Python asks one launch of the runtime to do. */
#pragma once
#include <stdint.h>

/* The runtime maps these files at fixed addresses, so Python writes real pointers into them. */
#define PLAN_ADDRESS 0x7e9000000000
#define LOG_ADDRESS 0x7ef000000000

#define PAGE 4096

enum mode {
    MODE_RECORD = 0,
    MODE_REPLAY = 1,
    MODE_FUZZ = 2,
};

/* The values are those of the rewriter's RegionKind. */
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

#define COMPARISON_OVERWRITTEN 0x80000000
#define KEYWORD_LIMIT 32

/* The kinds of tab/decoders.tab. */
enum decoder_kind {
    DECODER_READ = 0,
    DECODER_READ_EX = 1,
    DECODER_PENDING = 2,
    DECODER_PEEK = 3,
    DECODER_FREE = 4,
    DECODER_WRITE = 5,
    DECODER_WRITE_EX = 6,
};

/* A dynamic symbol that is to lead to the runtime. */
struct interposed {
    uint64_t place; /* of its value, as linked */
    uint64_t value;
    uint64_t kind;
};

/* The values are those of the rewriter's SiteFlag. */
enum site_flag {
    SITE_WRITES = 1,
    SITE_CALLS = 2,
    SITE_ATOMIC = 4,
    SITE_USES_FS = 8,
    SITE_HAS_COPY = 16,
    SITE_OVERWRITTEN = 32,
};

/* A call, or an access to memory off the stack. Both addresses are as linked, and both ascend. */
struct preemption_site {
    uint32_t address;
    uint32_t copy; /* in a trampoline */
    uint8_t flags;
    uint8_t modrm_offset;
    uint8_t length;
    uint8_t rex;
};

struct binary {
    const char *path;
    /* Its name in a schedule, and its sites. They are there only if some world has a schedule. */
    const char *label;
    const struct preemption_site *preemption_sites;
    const struct region *regions;
    const uint32_t *comparisons; /* sorted link-time addresses */
    /* For each comparison: its address in a trampoline or 0, perhaps with COMPARISON_OVERWRITTEN.
     */
    const uint32_t *copies;
    const struct interposed *interposed;
    uint64_t code_offset; /* of an executable segment, in the file and as linked */
    uint64_t code_address;
    uint32_t region_count;
    uint32_t comparison_count;
    uint32_t preemption_site_count;
    uint32_t interposed_count;
    uint32_t first_counter;
    int32_t fd;
    uint32_t is_c_library;
    uint32_t
        has_marks; /* its counters are marks, and lie at first_counter in the plan's marks_fd */
    uint32_t has_checks; /* its overlay is mapped only if the plan has checks */
};

struct change {
    const uint8_t *data;
    uint32_t message;
    uint32_t size;
};

struct patch {
    const struct change *changes; /* sorted by message */
    uint32_t count;
    uint32_t snapshot_point; /* the earliest of its messages' snapshot points */
    uint32_t world;
    uint32_t is_seed; /* it comes from a corpus, and is kept only if it adds coverage */
    uint32_t is_tree; /* it is run from its world's tree_world, and snapshot_point lies in that */
};

struct token {
    const uint8_t *data;
    uint64_t size;
};

/* A word of a string table. Those of one table lie side by side. */
struct keyword {
    const uint8_t *data;
    uint32_t size;
    uint32_t table; /* the index of its first word */
    uint64_t table_size;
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
    const struct node *nodes;
    const struct message *messages;
    const struct patch *queue;   /* to be run first; sorted by world, then snapshot point */
    const struct token *tokens;  /* the user's dictionary, then the auto dictionary */
    const struct token *options; /* of the program's command line */
    const struct keyword *keywords;
    const uint32_t *keyword_order; /* their indexes, sorted by their bytes with bit 5 set */
    const char *program;
    const struct event *start;         /* of a program that is to run in the model alone, or NULL */
    const struct checks *checks;       /* NULL unless the accesses of instructions are checked */
    const struct profiling *profiling; /* NULL unless gcov's data is wanted */
    const struct report_marker *markers;
    const struct filling *filling; /* NULL unless the heap checker is to fill fresh blocks */
    struct patch patch;
    uint64_t size;
    uint64_t log_offset; /* when recording, the log follows the plan in its file */
    uint64_t log_size;   /* when recording, the most that it may grow to */
    uint64_t seed;
    uint64_t max_execs;
    uint32_t mode;
    uint32_t request_count;
    uint32_t binary_count;
    uint32_t process_count;
    uint32_t world_count;
    uint32_t node_count;
    uint32_t message_count;
    uint32_t queue_count;
    uint32_t given_token_count;
    uint32_t token_count;
    uint32_t option_count;
    uint32_t keyword_count;
    uint32_t marker_count;
    uint32_t detectors; /* those that a campaign has turned on */
    uint32_t counter_count;
    int32_t runtime_fd;
    int32_t log_fd;
    int32_t report_fd;
    int32_t progress_fd;
    int32_t marks_fd;
    int32_t mutator_fd; /* or 0 */
    uint32_t has_patch; /* with a patch, even an empty one, only its process is replayed */
    uint32_t inspects;  /* a single replay stops for Python's commands: see enum stop_reason */
    uint32_t lists_disagreements;
    uint32_t lists_uses;
    uint32_t lists_plaintext;
    uint32_t lists_served;
    uint32_t gives_any_reply; /* peers say what they said, whatever is asked */
    uint32_t encodes_queue;   /* and runs nothing */
    uint32_t refuses_fork;
    uint32_t runs_alone; /* a changed run starts no child, and ends at execve */
    uint32_t emulation;
    uint32_t verbosity;
    uint32_t hex;
    uint32_t timeout_ms;
    uint32_t depth;
    uint32_t job_count;
    uint32_t only_imports;
    uint32_t fork_each_run;
    uint32_t may_persist; /* the program is a harness that can run one input after another */
    uint32_t blackbox;
    uint32_t repeatable; /* schedule by counting executions, not by the clock */
};
