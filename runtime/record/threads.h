/* Real threads, of which only the one that holds the scheduler lock runs the program's code. */
#pragma once
#include "intercept/gate.h"

struct real_thread {
    struct thread thread;
    /* A signal that has arrived and awaits delivery. Until then the kernel holds back others. */
    siginfo_t caught;
    volatile bool has_caught;
    /* Cleared by the kernel once the thread is gone and its stacks are free. */
    volatile uint32_t in_use;
    int timer;
    struct real_thread *next;
    struct call first_call;
};

#define real_current ((struct real_thread *)current)

void threads_start(void);
/* The calling thread, whether or not it holds the scheduler lock. */
struct real_thread *threads_self(void);
bool threads_are_many(void);
/* In a new process only the thread that forked is left. */
void threads_after_fork(void);
/* Serves a clone call that makes a thread. start runs in it, with the scheduler lock. */
long threads_clone(const struct call *call, void (*start)(const struct call *call));
NORETURN void threads_exit(int status);

void scheduler_unlock(void);
void scheduler_lock(struct real_thread *self);
bool scheduler_lock_is_wanted(void);
