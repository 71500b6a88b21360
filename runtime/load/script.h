/* The #! lines that lead from a script to the program that runs it. */
#pragma once
#include "include/basics.h"

/* The kernel's limits. */
#define SCRIPT_LINE 256
#define SCRIPT_DEPTH 5

struct script {
    const char *name; /* as it was given to execve */
    size_t depth;
    char lines[SCRIPT_DEPTH + 1][SCRIPT_LINE + 1];
    /* The arguments that the lines prepend, in reverse order. */
    const char *prefix[2 * SCRIPT_DEPTH + 1];
    size_t prefix_count;
};

/* Where to put the first SCRIPT_LINE bytes of the next file, with a NUL after them. */
static inline char *script_next_line(struct script *script)
{
    return script->lines[script->depth];
}

/* Finds the interpreter that those bytes name. Returns 0 or a negative errno. */
long script_parse(struct script *script, const char **interpreter);
