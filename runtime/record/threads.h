/* Real threads, of which only the one that holds the scheduler lock runs the program's code. */
#pragma once
#include <linux/futex.h>

#include "intercept/gate.h"

struct real_thread {
    struct thread thread;
    /* A signal that has arrived and awaits delivery. Until then the kernel holds back others. */
    siginfo_t caught;
    volatile bool has_caught;
    /* Cleared by the kernel once the thread is gone and its stacks are free. */
    volatile uint32_t in_use;
    int timer;
    struct robust_list_head robust_head; /* for the tree's lock; zero until the kernel has it */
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
/* As the process ends: frees the robust mutexes of all its threads, for other processes. */
void threads_abandon_locks(void);

/* A lock that is taken and released together with the scheduler lock, while this is not NULL. */
extern const struct second_lock {
    void (*lock)(void), (*unlock)(void);
    bool (*is_wanted)(void);
} *scheduler_second_lock;

void scheduler_unlock(void);
void scheduler_lock(struct real_thread *self);
bool scheduler_lock_is_wanted(void);
