/* Preempting a thread that makes no calls while a signal or another thread waits. Replay could not
 * find that point again by running to it, so the thread's registers and the process's memory are
 * logged as a checkpoint, which replay loads. */
#pragma once
#include "record/threads.h"

/* Each kernel thread starts and stops its own timer. */
void preempt_start(void);
void preempt_stop(void);
/* Logs the current thread's registers and the process's memory, as they are now. */
void preempt_log_checkpoint(void);
/* True if the signal was ours. Runs in signal context. */
bool preempt_take_signal(const siginfo_t *info, ucontext_t *interrupted);
