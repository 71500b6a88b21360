/* Choosing the next thread to run, and advancing time when all threads are blocked. */
#pragma once
#include "model/sched/wait.h"

void schedule_diverge(void);
/* Switches to a thread that may be able to run, or ends the run if none ever will. */
void schedule_next(void);
/* The same, but to the thread with this number if that can run. */
void schedule_prefer(uint32_t thread);
bool schedule_others_can_run(void);
/* Moves on to the next arrival, deadline or timer. False if there is none. */
bool schedule_pass_time(bool with_outside_signals);
/* Lets another process run, if one can. Returns once the current one has its turn again. */
bool schedule_yield_process(void);
