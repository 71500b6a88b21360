/* Threads that the schedule has preempted. They go on in the order in which they were paused. */
#pragma once
#include "model/kernel.h"

/* Pauses the current thread, and ends the delays of earlier pauses. A signal may be 0. */
void pause_begin(uint64_t delay, int signal);
void pause_end(uint32_t thread);
/* Ends the first pause whose delay is over, or the first of all. False if there is none. */
bool pause_end_first(bool ignores_delay);
