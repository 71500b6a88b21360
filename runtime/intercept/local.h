/* The calls that touch only the process's own state. They are deterministic, so recording, replay
 * and the model all answer them with this code. */
#pragma once
#include "intercept/gate.h"
#include "load/launch.h"

/* Makes the memory writes that the kernel makes on entry to a call, before the call blocks. */
void local_arrive(const struct call *call);
/* False if the call is not one of them. */
bool local_serve(struct call *call);
/* Updates the process's own state after a successful call. */
void local_observe(const struct call *call);
/* Loads the program and sets the current thread to its first instruction. */
void local_start(struct launch *launch);
