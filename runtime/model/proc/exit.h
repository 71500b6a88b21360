/* Ending a run. The program may first have to run code for us: the heap checker's last sweep, or
 * the writing of gcov's data. */
#pragma once
#include "include/basics.h"

/* Optional. Returns a superset of the pages this run wrote (except in new mappings), or NULL. */
extern const uint64_t *(*exit_written_pages)(uint64_t *count);

NORETURN void model_end(enum outcome_kind kind, uint32_t code);
