/* Whether a changed run has done to the other processes just what the recording has it do. Only
 * then would they go on as they were recorded. */
#pragma once
#include "base/event.h"

enum script_step {
    SCRIPT_LEFT, /* the run has done something else, or its shared memory is too large to tell */
    SCRIPT_KEPT, /* it has not, but the others do nothing in the time */
    SCRIPT_ADVANCED, /* the others have had a turn */
};

/* The process leaves the recording before this event. False if no other one shares anything with
 * it. */
bool script_start(const struct event *next);
/* A call of the process has returned. */
void script_note_call(const struct call *call);
/* Applies the others' next turn, if it was no later than this. */
enum script_step script_advance(uint64_t time);
/* When the others next changed the process's shared memory or a semaphore, or FOREVER. */
uint64_t script_next_change(void);
/* False once the only others are those that the model runs itself. */
bool script_has_others(void);
