/* execve while recording. The kernel is asked to run the runtime again, which then loads the
 * program, so the runtime is in control before the program's first instruction. */
#pragma once
#include "record/descriptors.h"

#define HANDOVER_VARIABLE "ENVFUZZ_HANDOVER="

/* The state passed across execve to the new runtime, in the last environment variable. */
struct handover {
    int log_fd, program_fd;
    uint32_t process;
    uint64_t blocked_signals, ignored_signals;
    bool is_first;
    struct descriptors descriptors;
};

struct exec_request {
    int directory, flags;
    const char *path;
    char *const *arguments, *const *environment;
};

/* Returns only if it fails. */
long exec_program(struct exec_request request, struct handover handover);
/* Decodes the variable's value, and returns the name that execve was given. */
const char *exec_read_handover(const char *value, struct handover *handover);
