/* The world: what is known of the files, the peers and the machine around one process. */
#pragma once
#include <stdint.h>

#define WEIGHT_LIMIT 256
/* The most lines of a schedule, and the longest that one may hold a thread up, in nanoseconds. */
#define SWITCH_LIMIT 16
#define LONGEST_DELAY 10000000000
#define NO_NODE 0xffffffff

enum number_format {
    NUMBER_BIG_ENDIAN = 0,
    NUMBER_LITTLE_ENDIAN = 1,
    NUMBER_DECIMAL = 2,
    NUMBER_HEX = 3,
    NUMBER_UPPER_HEX = 4,
    NUMBER_OCTAL = 5,
};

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
    NODE_VIRTUAL = 13, /* has no descriptor: signals, child exits, an environment variable */
};

enum node_flag {
    NODE_TERMINAL = 1,
    NODE_SIZE_UNTRUE = 2, /* stat does not report its true size, as in /proc */
    NODE_LISTENS = 4,
    NODE_HANGS_UP = 8,    /* its peer closes it once the program is idle */
    NODE_FIXED_SIZE = 16, /* a changed message that is shorter ends as the recorded one did */
    NODE_OWN = 32,        /* the process itself is at its other end */
    NODE_SHARED = 64,     /* a child has inherited it */
    NODE_WRITTEN_BY_CHILD = 128,
    NODE_NEVER_OPENED = 256, /* only its status is known */
    NODE_DECRYPTED = 512,    /* what a TLS library makes of a socket */
};

enum message_flag {
    MESSAGE_ZEROS = 1,   /* a range of a file that is all zeros */
    MESSAGE_AWAITED = 2, /* the program asked for it before it had come, or a person typed it */
    MESSAGE_END = 4,     /* end of file, or the error in value */
    MESSAGE_HOLE = 8,    /* a range of a file that the recording does not hold */
    MESSAGE_OWN = 16,    /* a datagram or a connection that the process sent to itself */
    MESSAGE_CUSTOM = 32, /* a custom mutator is meant for it */
    MESSAGE_IN_TREE = 0x1000,   /* a run of the whole tree can change it */
    MESSAGE_UNTRUSTED = 0x2000, /* it is not meant to choose any file or program */
    MESSAGE_TYPED = 0x4000,     /* from stdin or a terminal, so perhaps the user's own commands */
    MESSAGE_FROM_PEER = 0x8000,
};

enum compression {
    COMPRESSION_DEFLATE = 0,
    COMPRESSION_ZLIB = 1,
    COMPRESSION_GZIP = 2,
    COMPRESSION_ZSTD = 3,
    COMPRESSION_XZ = 4,
    COMPRESSION_BZIP2 = 5,
};

/* Where a compressed stream lies: from an offset in one message to an offset in the same or a
 * later. */
struct encoded {
    uint32_t format;
    uint32_t first, start, last, end;
    uint32_t size;
    uint32_t length_distance; /* how far before it a field holds that size, or 0 */
    uint32_t length_width;
    uint32_t length_format;
};

/* One input: a chunk of a file or stream, a datagram, a connection or a signal. */
struct message {
    const uint8_t *data;
    const struct event *event;     /* the call that received it; NULL in a file */
    const struct encoded *encoded; /* NULL unless it is decompressed. Such messages come last */
    int64_t value; /* a file offset, a connection's node, an error, a pid, or the index
of the event that describes the first descriptor passed with it */
    uint64_t size;
    uint64_t time; /* when it was received */
    /* How many bytes the program had written to the socket when it came. For a signal, how many of
     * its calls since its schedule began the sender may have noticed. */
    uint64_t prompt;
    uint32_t node;
    uint32_t arrival;        /* the index of the first event at which it was available */
    uint32_t snapshot_point; /* the first event at which the program could notice a change */
    uint32_t index;          /* which message of recvmmsg */
    uint32_t weight;         /* its share of the mutations, out of WEIGHT_LIMIT; 0: never mutated */
    uint32_t limit;          /* the largest size that it could have had */
    /* Other messages, or 0: the one that a patch may insert after it, and a list of those that are
     * decompressed from it. */
    uint32_t inserted, first_decoded, next_decoded;
    uint32_t flags;
};

struct address {
    uint32_t size;
    uint8_t bytes[128];
};

/* Something that the process had open, with the messages that it read from it. */
struct node {
    const char *path;                /* as /proc/self/fd showed it */
    const struct dialogue *dialogue; /* if what it reads are replies to what the program sends */
    uint64_t size;
    uint32_t kind;
    uint32_t flags;
    uint32_t console; /* 1 or 2 if opening it gives the program's stdout or stderr */
    uint32_t first_message;
    uint32_t message_count;
    uint32_t peer;
    uint32_t peer_number; /* the same for all sources of one peer that has a dialogue; else 0 */
    uint32_t binary;      /* its index in the plan's binaries plus one, or 0 */
    uint32_t maker;       /* the call that makes it: socket, socketpair, pipe or inotify_init */
    uint32_t domain;
    uint32_t type;
    uint32_t protocol;
    uint32_t open_flags;
    int32_t connect_result;
    struct address bound; /* as the program gave them to bind and connect */
    struct address connected;
    struct address local; /* as the kernel reported them */
    struct address remote;
    uint64_t status[18]; /* struct stat */
};

enum known_flag {
    KNOWN_LISTED = 1, /* a directory that has no entries but the known ones */
    KNOWN_PROC = 2,   /* /proc */
    KNOWN_PROCESS = 4 /* the process's own directory in /proc */
};

/* A file of any type in the world's tree of directories. What is not known of it is NULL. */
struct known_file {
    const struct known_entry *entries; /* sorted by name, then time */
    const struct known_file *surveyed; /* has the directory's other entries */
    const struct known_file *target;   /* of a link that was followed before its text was known */
    const uint64_t *status;            /* struct stat */
    const uint8_t *content;            /* of a link or a regular file, with a NUL after it */
    uint64_t size;                     /* of the content */
    uint64_t inode;                    /* as a listing gave it, or 0 */
    uint32_t entry_count;
    uint32_t type; /* S_IFREG and so on */
    uint32_t node;
    uint32_t binary; /* as in struct node */
    uint32_t flags;
};

/* What a name stands for from a given time on. The first of a name holds from 0. */
struct known_entry {
    const char *name;
    const struct known_file *file;
    uint64_t since;
    int32_t error;   /* of looking it up, if there is no file */
    uint32_t is_own; /* the process made it, so it is not there until the process does again */
};

/* What a name stood for when some process of the recording first used it. After the last of a name
 * there may be one more, at the end of time. Equal strings have equal addresses. */
struct sighting {
    const char *directory, *name;
    const struct known_file *file; /* NULL if it was missing */
    uint64_t time;
};

/* A recorded result, which the model may reuse for a call with the same arguments. */
struct answer {
    const struct event *event;
    uint32_t number;  /* of the call; CALL_LIMIT for cpuid */
    uint32_t node;    /* of its first descriptor */
    uint32_t content; /* the node whose message is the buffer that it fills, if any */
    uint32_t repeats; /* the earlier such node that it follows unless it is changed itself */
    uint32_t arrival;
    uint32_t unused;
};

/* A call that failed for a reason that lies outside the process, such as a full disk. */
struct refusal {
    struct answer answer;
    uint32_t is_reusable; /* the same call had not succeeded before */
};

/* A place in the recording at which a snapshot is taken. */
struct snapshot_point {
    const uint32_t *messages;
    uint32_t message_count;
    uint32_t event;
    uint32_t weight;
    uint32_t is_main; /* it has a message of what the user would call the input */
    uint32_t is_tree; /* it lies at the world's tree_event. It comes first, and its event is 0 */
};

/* A recorded clock reading. */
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

/* The world of one process, from its fork to its end. Event indices start at its first event. Nodes
 * and messages are numbered through all worlds. */
struct world {
    const struct message *child_changes; /* in order; data is the wait status, value the pid */
    const struct known_file *root;
    const struct answer *answers;   /* sorted by call number, then arrival */
    const struct refusal *refusals; /* sorted by arrival */
    const uint32_t *event_nodes;    /* for each event, the node that it opens, from first_node */
    const struct reading *readings;
    const struct inherited *inherited;
    const struct sighting *sightings; /* sorted by directory, name and time */
    const uint32_t *children;         /* their worlds, in the order of their forks */
    const uint32_t *lineage;          /* its ancestors from the first process on, then itself */
    const struct snapshot_point *snapshot_points; /* sorted by event */
    const char *directory;                        /* where it starts, and its root then */
    const char *root_directory;
    const char *loader; /* of a rebuilt program; empty if that is static */
    uint64_t log_start; /* the offset of its recording, since several may lie end to end */
    uint64_t start_time;
    uint64_t end_time;
    uint64_t movable_signals;  /* those that its schedule may send */
    uint64_t refused_calls[8]; /* a bit for each call that has a reusable refusal */
    uint32_t event_count;
    uint32_t child_change_count;
    uint32_t refusal_count;
    uint32_t reading_count;
    uint32_t inherited_count;
    uint32_t sighting_count;
    uint32_t child_count;
    uint32_t end_signal; /* that it died of, or 0 */
    /* A run of the whole tree, with changes to this world, leaves the recording in another world
     * or earlier than they need: before the first fork that gave a child one of its pipes. */
    uint32_t tree_world;
    uint32_t tree_event;
    uint32_t generations;
    uint32_t snapshot_point_count;
    uint32_t pid;
    uint32_t first_node;
    uint32_t node_count;
    uint32_t answer_count;
    uint32_t random_node;
    uint32_t signal_node;
    uint32_t fault_node;
    uint32_t first_variable_node;
    uint32_t variable_count;
    uint32_t argument_message; /* or 0 */
    uint32_t schedule_message; /* or 0 */
    uint32_t ends_unaided;     /* it exited, with no signal from outside */
    uint32_t first_decrypted_node;
    uint32_t decrypted_count;
    uint32_t program; /* the same number for worlds that end up running the same one */
    /* If its last program has been rebuilt, the model runs that from the event start_event on. Its
     * snapshot points then count the calls that it makes, starting at loaded_at. The same goes
     * for the children that it forks. */
    uint32_t is_rebuilt;
    uint32_t birth_order; /* which child of its parent it is, from 1 */
    uint32_t start_event;
    uint32_t loaded_at;
    uint32_t was_preempted; /* the recorder had to preempt a thread that made no calls */
};
