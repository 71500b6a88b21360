/* How a handler blocks, and how it wakes other threads. A blocked call is tried again from its
 * start, with struct wait as it left it. */
#pragma once
#include "model/kernel.h"

#define FOREVER UINT64_MAX
/* Polls in a row that find nothing, before the next input is made to arrive. */
#define STALL_LIMIT 32

static inline const struct message *earlier(const struct message *a, const struct message *b)
{
    return !a || (b && b->arrival < a->arrival) ? b : a;
}

static inline uint64_t sooner(uint64_t a, uint64_t b)
{
    return !a || (b && b < a) ? b : a;
}

/* Note that the blocked call can continue when this message arrives, or at this time. */
void wait_for_message(const struct message *message);
void wait_for_timer(uint64_t time);
/* BLOCKED, or 0 once the time, counted from the call's first try, is up. */
long wait_at_most(uint64_t duration);
long wait_until(uint64_t time);
/* Counts a non-blocking call that found nothing, so that a polling loop still gets its input. */
void wait_not(void);

static inline void wait_wake_all(void)
{
    kernel.epoch++;
}
