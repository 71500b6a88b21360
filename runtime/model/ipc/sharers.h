/* The recorded processes that share memory or semaphores with a changed run. They are not run. They
 * repeat their recorded stores for as long as the run treats them as recorded, and then stand
 * still. Natively they would not. So once the run has waited for them, or has heard from them, a
 * fault is inconclusive. */
#pragma once
#include "base/event.h"

/* Whether there are any. The other functions are called only if so. */
extern bool sharers_exist;

/* The process leaves the recording before this event. */
void sharers_diverge(const struct event *next);
/* A call has returned. */
void sharers_after_call(const struct call *call);
/* No thread can go on before this time, which may be FOREVER. is_asleep: none waits for anything
 * but time or shared memory. True if the others have done something instead. */
bool sharers_take_turn(uint64_t time, bool is_asleep);
/* The run has timed out. True if it has to go on a little, to show whether it reads shared memory.
 */
bool sharers_probe(void);
/* Before the program's own handler sees the fault. */
void sharers_on_fault(void);
/* Ends the run as inconclusive if its fault or timeout may be due to the others' standing still. */
void sharers_excuse(void);
