/* A debugger for a single replay, controlled by Python without ptrace. It stops at each new
 * program, at the end and, if asked, at faults and after a step. debug/stop.h handles a stop. */
#pragma once
#include "include/basics.h"

/* Interrupts the replay. The caller must pass it to gate_catch. */
#define INSPECT_SIGNAL SIGINT

/* Once the gate has started, and before the first program. */
void inspect_start(int plan_fd);
/* Wraps the gate's handlers. Call it again whenever they have been replaced. */
void inspect_watch(void);
/* Stops at the end of the run. Returns only if Python resumes the run after a timeout. */
void inspect_end(struct outcome outcome);
