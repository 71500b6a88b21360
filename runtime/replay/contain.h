/* What stands under the model: a replay cannot touch the world even if the model is wrong. */
#pragma once
#include "include/basics.h"

/* Allows only the few syscalls that the runtime needs, and only from its own code. */
void contain(void);
/* Caps writable memory at what is in use and what a run may add. */
void contain_memory(void);
