/* The lines of schedule://, such as `thread=2 at=server@5f3a09c1+0x11e9 hit=1 to=3`. */
#pragma once
#include "base/text.h"

/* What happens when a thread is about to run an instruction, or make a call, for the nth time. */
struct thread_switch {
    const struct binary *binary; /* NULL for a call */
    uint32_t address;            /* as linked, or the call's number */
    uint32_t thread, hit;
    uint32_t to;     /* the thread that runs next, or 0 */
    uint32_t delay;  /* in microseconds: for this long it stays paused though all others wait */
    uint32_t signal; /* comes at this moment, in place of a pause */
    uint32_t split;  /* the pause is between the instruction's load and its store */
};

/* Returns how many there are. A line for a binary that is not in the plan is left out. */
uint32_t switch_text_read(struct bytes text, struct thread_switch switches[SWITCH_LIMIT]);
void switch_text_add(struct text *text, const struct thread_switch *each);
