/* A sandbox beneath the model: a replay cannot affect the host even if the model has a bug. */
#pragma once
#include "include/basics.h"

/* Allows only the few syscalls that the runtime needs, and only from its own code. */
void contain(void);
/* Caps writable memory at the amount in use plus what a run may add. */
void contain_memory(void);
