/* Telling threads that wait for each other from a program that waits for input. */
#pragma once
#include "model/kernel.h"

/* The current thread has just begun to wait on a futex. Ends the run if that closes a cycle. */
void deadlock_check_cycle(void);
/* No thread can run, and no input is left. Ends the run if no further input could wake one. */
void deadlock_check_idle(void);
/* From now on such a run ends as idle. */
void deadlock_ignore(void);
/* The thread that holds the lock for which this one waits without a timeout, if that is known. */
struct task *deadlock_holder(const struct task *task);
/* Whether it waits for another thread to exit. */
bool deadlock_is_joining(const struct task *waiter);
