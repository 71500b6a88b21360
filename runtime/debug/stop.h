/* A stop of an inspected replay: it reports its state, then serves Python's commands. */
#pragma once
#include "include/basics.h"

/* Returns the flags of the ORDER_RESUME that ends the stop. */
uint32_t stop_and_obey(struct stop stop, struct outcome outcome, bool is_at_fault);
