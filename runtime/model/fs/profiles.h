/* Sending Python the .gcda files of a program built with --coverage, if the plan asks for them. */
#pragma once
#include "model/objects.h"

/* NULL unless the call opens a .gcda file for writing. The file always starts empty, so that it
 * gets the counters of this run alone. */
struct object *profiles_open(const struct call *call, int path_index, int flags);
/* The address of the next function that writes a module's counters, or 0 if none is left. */
uint64_t profiles_next_dumper(void);
void profiles_report(void);
