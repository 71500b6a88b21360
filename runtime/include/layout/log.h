/* The event log. Recordings store it, so this changes only with their version. */
#pragma once
#include <stdint.h>

/* Every event except a note means that its thread resumes, and runs until the next event. */
enum event_kind {
    EVENT_UNFINISHED = 0,  /* withdrawn, or its process was killed before it filled the event */
    EVENT_START = 1,       /* a program is loaded; parts: enum start_part */
    EVENT_CALL = 2,        /* a syscall; after a fork, args[5] is the new process */
    EVENT_INSTRUCTION = 3, /* number: enum instruction; args: eax, ecx before; rax to rdx after */
    EVENT_SIGNAL = 4,      /* number: the signal; args[0]: the mask in force; part: siginfo */
    EVENT_END = 5,         /* number: the fatal signal or 0; result: the exit status */
    EVENT_PREEMPTED = 6,   /* stopped between calls; parts: general and vector registers */
    EVENT_RESUMED = 7,     /* a preempted thread goes on */
    /* Notes, which add information to the preceding event. */
    EVENT_SURVEY = 16,     /* a syscall that the recorder made, for the model's later use */
    EVENT_DESCRIPTOR = 17, /* args: enum descriptor_field; parts: enum descriptor_part */
    EVENT_CONTENT = 18, /* args: descriptor, offset; result: size; part: the bytes, unless zeros */
    EVENT_BINARY = 19,  /* the mapping is of the ELF object whose path is the part */
    EVENT_MEMORY = 20,  /* args: address, size, log offset of the bytes unless they are a part */
    EVENT_WARNING = 21, /* part: text for the user */
    EVENT_FAILURE = 22, /* part: why the recorder gave up */
    EVENT_SEGMENT = 23, /* args: enum segment_field, of a System V segment or a shared mapping */
    /* Of NO_PROCESS, since it is for all that map the memory. */
    EVENT_STORES = 24, /* args[0]: the process that made them; each part: struct stored */
};

#define NO_PROCESS 0xffffffff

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

/* What the kernel gives a new program at execve, without any syscall. */
struct start_facts {
    uint64_t auxiliary[64];
    uint8_t random[16];
    uint64_t stack_size;
    uint64_t blocked_signals;
    uint64_t ignored_signals;
    uint32_t traps_cpuid;
    uint32_t may_be_narrow; /* 0 in version 1, which had one address map: see load/address_map.c */
};

enum segment_field {
    SEGMENT_SIZE = 0,
    SEGMENT_IDENTITY = 1, /* the same for all mappings of one file */
    SEGMENT_IS_READ_ONLY = 2,
    SEGMENT_NUMBER = 3, /* by which stores name it, or 0 if none are logged */
    SEGMENT_ORIGIN = 4, /* where its start would lie */
};

/* A change to shared memory. Followed by the new bytes, which lie within one page. */
struct stored {
    uint64_t segment;
    uint64_t offset;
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

/* The room before the log's header, for the recorder's struct tree. */
#define TREE_ROOM 0x100000

/* The page before the log, while it is being written. */
struct log_header {
    uint64_t size;
    uint64_t process_count;
    uint64_t error; /* the errno that stopped the log from growing */
};
