/* Each world has its own node for an open file that processes share, with what that process read
 * from it. So while a child runs, the files that it has inherited are bound to its nodes. */
#pragma once
#include "model/fs/file.h"

/* Binds the current process's files for its new child. world is NULL unless that is recorded. */
void bindings_inherit(struct process *child, const struct world *world);
