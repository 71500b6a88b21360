/* Starting a child that the model runs. */
#pragma once
#include "model/syscall.h"

/* For the current fork, vfork or clone call. Returns the pid, or SWITCHED if the child is now the
 * current process. */
long fork_process(unsigned flags, uint32_t *parent_id, uint32_t *child_id);
/* Whether the current process is a vfork child that is still in its parent's memory. */
bool fork_is_in_parent(void);
/* A vfork child is about to exec, so it gets a real process of its own. False in the one that it
 * leaves, where the parent is now the current process. */
bool fork_leave_parent(void);
/* A vfork child has exited. The parent becomes the current process. */
void fork_return_to_parent(void);
