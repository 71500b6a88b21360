/* The calls that touch nothing but the process's own state. They repeat by themselves, so
 * recording, replay and the model all answer them with this code. */
#pragma once
#include "intercept/gate.h"
#include "load/launch.h"

/* What the kernel would do to memory at once, even though the call then waits. */
void local_arrive(const struct call *call);
/* False if the call is not one of them. */
bool local_serve(struct call *call);
/* What follows for the process from a call that has succeeded. */
void local_observe(const struct call *call);
/* Loads the program and sets the current thread to its first instruction. */
void local_start(struct launch *launch);
