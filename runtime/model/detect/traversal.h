/* Traversal: a run that uses the canary in the machine's root has let its input lead a path out of
 * every folder. */
#pragma once
#include "base/call.h"

/* Whether the call reads or changes the file at its path. Looking at its status is harmless. */
bool traversal_is_sink(const struct call *call);
bool traversal_creates(const struct call *call);
/* After a call that has looked the canary up. Ends the run if that is a sink. */
void traversal_check(const struct call *call);
