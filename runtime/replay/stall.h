/* Stops a faithful replay that spins on shared memory, which no other process will change. */
#pragma once
#include "intercept/gate.h"

/* Called when a watchdog tick interrupts the program's own code. */
void stall_on_tick(ucontext_t *interrupted, uint64_t nanoseconds);
void stall_forget(void);
