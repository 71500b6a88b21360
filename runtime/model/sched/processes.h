/* Processes take turns as threads do: each runs until it waits. */
#pragma once
#include "model/kernel.h"

/* Lets the next process that can run do so. False if there is none. has_thread_to_run is asked of
 * each, as the current one. */
bool processes_yield(bool (*has_thread_to_run)(void));
/* The current process has its turn again. It ends here if it has been killed meanwhile. */
void processes_resume(void);
/* Whether the current process should yield before this call: it polls, or it never waits. */
bool processes_turn_is_over(const struct call *call);
