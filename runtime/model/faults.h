/* Fault injection, limited to failures that a real kernel could give. One message of the world is a
 * schedule: its nth byte says how the nth call that can fail does so, and 0 means no failure. */
#pragma once
#include "base/call.h"

/* At the start of a changed run. */
void faults_begin(void);
/* True if the call fails, with its result set. A read or write may be shortened instead. */
bool faults_inject(struct call *call);
