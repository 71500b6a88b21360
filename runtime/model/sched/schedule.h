/* Who runs next, and what happens in the world when nobody can. */
#pragma once
#include "model/sched/wait.h"

void schedule_start(void);
void schedule_diverge(void);
/* Makes current a thread that is worth trying, or ends the run if none ever will be. */
void schedule_next(void);
bool schedule_others_can_run(void);
/* Moves on to the next arrival, deadline or timer. False if there is none. */
bool schedule_pass_time(bool with_outside_signals);
