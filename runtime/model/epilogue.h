/* What a run that ends well still has to do, however it ends: the heap checker's last sweep, or
 * writing gcov's data. */
#pragma once
#include "include/basics.h"

/* At least the pages that this run wrote, new mappings aside, or NULL. May be NULL. */
extern const uint64_t *(*epilogue_written_pages)(uint64_t *count);

/* Returns the outcome to report. If the program has code to run first it does not return, and
 * model_end is called again. */
struct outcome epilogue_run(struct outcome outcome);
