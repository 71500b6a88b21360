/* How a run ended, and where. */
#pragma once
#include "include/basics.h"

/* For a signal, the place is that of the current thread, or of the fault that it is handling. */
struct outcome outcome_here(enum outcome_kind kind, uint32_t code);
/* Whether the program has crashed or aborted. */
bool outcome_is_fault(struct outcome outcome);
