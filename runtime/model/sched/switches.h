/* Carrying out schedule://: pausing threads and sending signals at the moments that it names. */
#pragma once
#include "model/kernel.h"

/* Sees the same calls and threads as the schedule does, from the moment that this begins. */
struct switch_observer {
    void (*call)(const struct call *call);
    void (*resume)(void);
};

extern const struct switch_observer *switch_observer;

/* The model calls these two in a world that has a schedule. The first comes before a call has any
 * effect, and returns whether it has paused the thread and chosen the next. Its argument runs the
 * current thread, or another if that one waits. */
bool switches_on_call(const struct call *call, void (*run_current)(void));
/* The current thread is about to go on. */
void switches_on_resume(void);

/* Whether the run has a schedule that is not empty. */
bool switches_are_given(void);
/* Takes their breakpoints out of the code, until a thread next goes on. */
void switches_disarm(void);
