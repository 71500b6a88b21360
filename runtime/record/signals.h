/* Real signals while recording. They are caught when they come, and delivered at the gate,
 * where replay can find the same point. */
#pragma once
#include "record/threads.h"

void record_catch_signal(siginfo_t *info, ucontext_t *interrupted);
/* Delivers the caught signal. Returns false if there was none. flags go into its event. */
bool record_deliver_signal(const struct call *interrupted, uint8_t flags);
void record_hold_signals(void);
/* These copy the program's signal mask, or one of its actions, to the kernel. */
void record_mirror_mask(void);
void record_mirror_action(int number);
uint64_t record_ignored_signals(void);
/* The signal by which this call would kill the calling process at once, or 0. */
int record_fatal_signal(const struct call *call);
NORETURN void record_die(int number, uint8_t flags);
