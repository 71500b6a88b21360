/* Reusing a recorded result, but only for the same call with the same arguments. Each function is
 * about the call at which the current thread waits, and is INCONCLUSIVE if there is no such result.
 */
#pragma once
#include "model/syscall.h"

long recall(void);
/* The same, but the recorded call may have been on any descriptor or path. */
long recall_from_any(void);
/* The error with which the machine refused this call later in the recording. */
long recall_refusal(void);
bool recall_cpuid(uint64_t registers[4]);
