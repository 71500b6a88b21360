/* Legal failures. One message of the world is a schedule: its nth byte says what befalls the nth
 * call that could fail, and is 0 for nothing. */
#pragma once
#include "model/answer.h"

/* At the start of a changed run. */
void faults_begin(void);
/* True if the call fails, with its result set. A read or write may be shortened instead. */
bool faults_inject(struct call *call);
