/* Children are not run. They are part of the environment: the nth child that the program starts
 * is the nth that it started when recorded, and writes and ends as that one did. */
#pragma once
#include "model/syscall.h"

/* Returns the pid. INCONCLUSIVE if the recording has no further child. */
long children_add(void);
/* The child with this pid, or NULL. */
struct process *children_find(uint32_t pid);
/* Whether a child has this pid, or is in the group that a negative one names. */
bool children_have(int pid);
