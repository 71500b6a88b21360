/* The start of a recording, and of each program in it. */
#pragma once
#include "include/basics.h"

/* What the kernel gave the runtime, less the runtime's own variable. */
struct invocation {
    char **arguments, **environment;
    const uint64_t *auxiliary;
};

NORETURN void record_first(int plan_fd, struct invocation invocation);
/* value is that of HANDOVER_VARIABLE. */
NORETURN void record_after_exec(char *value, struct invocation invocation);
