/* The program's threads as user-space contexts, so that one process image is all the state. */
#pragma once
#include "intercept/thread.h"

/* What a thread's call is waiting for. */
struct wait {
    const struct message *message; /* the earliest message that would end the wait */
    uint64_t deadline;             /* of the call itself; 0 if none */
    uint64_t timer;                /* when a descriptor that it watches expires; 0 if none */
    uint64_t futex;
    uint32_t futex_bits;
    uint32_t epoch;
    bool is_blocked, was_woken;
};

struct task {
    struct thread thread;
    struct task *next; /* a ring */
    struct wait wait;
    bool is_new;       /* its clone call has yet to return */
    bool is_preempted; /* it waits between two instructions, not at a call */
    bool has_exited;
    struct vector_state *vectors;
};

#define current_task ((struct task *)current)

void tasks_start(void);
bool tasks_are_many(void);
struct task *task_find(uint32_t id);
/* The thread that a clone call makes; NULL if there is no room. */
struct task *task_clone(const struct call *call, uint32_t id);
/* Takes the current thread out of the ring. Its next pointer still leads into the ring. */
void task_exit(void);
void tasks_drop_others(void);
/* Setting current is cheap. This loads the rest of that thread's state into the processor. */
void task_load(void);
/* After a snapshot restore: sets the FS base again, to that of the loaded thread. */
void task_reload(void);
