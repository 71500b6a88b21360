/* A stop of an inspected replay: it reports its state, and obeys Python's orders. */
#pragma once
#include "include/basics.h"

/* Returns the flags of the order to resume. */
uint32_t stop_and_obey(enum stop_reason reason, struct outcome outcome, bool is_at_fault);
