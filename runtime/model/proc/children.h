/* A process's children. One that the model does not run is part of the environment: it writes and
 * ends as it did when recorded. */
#pragma once
#include "model/syscall.h"

/* Adds the next recorded child, and returns its pid. INCONCLUSIVE if there is none. */
long children_add_recorded(void);
/* Adds a recorded child that the process has not forked. */
void children_adopt(uint32_t pid);
/* The child with this pid, or NULL. */
struct process *children_find(uint32_t pid);
/* Whether a child has this pid, or is in the group that a negative one names. */
bool children_have(int pid);
/* The current process has ended, stopped or gone on, as the wait status says. */
void children_tell_parent(int status);
/* The current process is ending, so its children get a new parent. */
void children_orphan(void);
