/* Keeping the program's signal handlers from running inside a hook. Their calls would be taken for
 * the hook's own, and one that never returned would leave the thread unhooked for good. */
#pragma once
#include "base/call.h"

struct signals_thread {
    volatile bool is_in_hook;
    volatile uint64_t postponed; /* blocked and sent again, because they came during the hook */
};

extern __thread struct signals_thread signals_thread;

/* rt_sigaction, with a handler of ours put in front of the program's and hidden from it. */
long signals_set_action(const struct call *call);
void signals_deliver_postponed(void);

static inline void signals_hold(void)
{
    signals_thread.is_in_hook = true;
}

static inline void signals_release(void)
{
    signals_thread.is_in_hook = false;
    if (signals_thread.postponed)
        signals_deliver_postponed();
}
