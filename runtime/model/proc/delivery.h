/* What a pending signal does to a thread: it ends a wait, enters a handler or ends the run. */
#pragma once
#include "base/call.h"

/* Whether a signal ends the wait of a blocked call. If so, its result is set. */
bool delivery_interrupts(struct call *call);
/* Enters the handlers that are due, or ends the run. call has just finished, or is NULL. */
void delivery_run(const struct call *call);
