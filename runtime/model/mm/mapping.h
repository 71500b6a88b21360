/* The memory calls once the program has left the recording, and the cap on its memory. */
#pragma once
#include "include/basics.h"

/* How much writable memory a run may add. */
#define MEMORY_ALLOWANCE (2UL << 30)

void mapping_diverge(void);
