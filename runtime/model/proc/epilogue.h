/* Before a process ends, its program may have to run code for us: the heap checker's last sweep, or
 * the writing of gcov's data. */
#pragma once
#include "include/basics.h"

/* Optional. Returns a superset of the pages this run wrote (except in new mappings), or NULL. */
extern const uint64_t *(*exit_written_pages)(uint64_t *count);

/* Returns how the process has ended. If it runs the program, it goes on in `end` instead. */
struct outcome epilogue_run(struct outcome outcome, void (*end)(enum outcome_kind, uint32_t));
