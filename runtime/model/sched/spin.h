/* Finding, by single steps, a moment at which to preempt a thread that makes no calls. */
#pragma once
#include <ucontext.h>

#include "include/basics.h"

enum spin_probe {
    /* Only if it comes back to the same state. Then it makes no difference to the run when. */
    SPIN_IF_REPEATING,
    /* At the head of a loop, where it is least likely to be in the middle of something. A finding
     * that needed the exact moment of a real timer could not be repeated. */
    SPIN_AT_LOOP_HEAD,
};

/* From a signal handler that has interrupted the program. */
void spin_start_probe(ucontext_t *interrupted, enum spin_probe kind);
/* At a single step. True if the thread is to be preempted now. */
bool spin_step(ucontext_t *interrupted);
/* Whether some probe has found a thread that came back to the same state. */
bool spin_was_proved(void);
