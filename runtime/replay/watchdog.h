/* A timer on processor time that ends runs which take too long. It ticks on its own, so starting
 * a run costs no syscall. */
#pragma once
#include "intercept/gate.h"

#define WATCHDOG_SIGNAL SIGPROF
#define WATCHDOG_TICK (4 * MILLISECOND)

/* Each new process has to start it again. */
void watchdog_start(void);
/* Makes the timeout one for all processes of the run. */
void watchdog_carry(void);
/* The run ends through model_hooks.end after this much processor time. 0: never. */
void watchdog_begin_run(uint64_t nanoseconds);
void watchdog_end_run(void);
/* For a debugger, which slows the program: the run has no timeout; its thread is not spinning. */
void watchdog_excuse_time(void);
void watchdog_excuse_silence(void);
uint64_t watchdog_ticks(void);
/* Called at each tick, in signal context, with the interrupted address. May be NULL. */
extern void (*watchdog_sample)(uint64_t address, bool is_in_run);

void watchdog_on_signal(siginfo_t *info, ucontext_t *interrupted);
void watchdog_on_call(void);
