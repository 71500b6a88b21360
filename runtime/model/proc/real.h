/* The real processes that hold the model's. They share the model's state, and only the one that has
 * the scheduler lock runs. The first is the parent of all others, and ends last. */
#pragma once
#include "model/kernel.h"

struct real_process {
    struct real_process *next;
    uint32_t turn; /* a futex */
};

/* The caller's, or NULL before real_start. */
extern struct real_process *real_self;

/* Has this data, which lies outside the state arena, go from process to process with the lock. */
void real_carry(volatile void *data, size_t size);
/* Makes the model's state shared. */
void real_start(void);
/* Forks. The child returns true, and only once it is given the lock. */
bool real_fork(struct real_process *child);
/* Gives the lock away, and returns when it comes back. */
void real_switch(struct real_process *to);
/* Gives the lock away for good. */
NORETURN void real_leave(struct real_process *to);
/* Ends all of them. */
NORETURN void real_exit(void);
