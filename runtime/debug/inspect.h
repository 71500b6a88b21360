/* A single replay under Python's control, which needs no ptrace: it stops at each new program, at
 * its end and, if asked, at faults and after a step. debug/stop.h is what happens there. */
#pragma once
#include "include/basics.h"

/* Makes it stop. The caller has the gate catch it. */
#define INSPECT_SIGNAL SIGINT

/* Once the gate has started, and before the first program. */
void inspect_start(int plan_fd);
/* After the gate's handlers have been replaced. */
void inspect_watch(void);
/* Returns only from a timeout that is to go on. */
void inspect_end(struct outcome outcome);
