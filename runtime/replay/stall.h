/* Stops a faithful replay that spins on shared memory, which no other process will change. */
#pragma once
#include "intercept/gate.h"

/* A tick of the watchdog has found the program in its own code. */
void stall_on_tick(ucontext_t *interrupted, uint64_t nanoseconds);
