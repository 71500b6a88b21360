/* Carrying out the .gcda files of a program built with --coverage, if the plan asks for them. */
#pragma once
#include "model/objects.h"

/* NULL unless the call opens one to write it. Each time the file is new and empty, so that it gets
 * the counts of this run alone. */
struct object *profiles_open(const struct call *call, int path_index, int flags);
/* The next function that writes a module's counts, unless it has done so already. Then 0. */
uint64_t profiles_next_dumper(void);
void profiles_report(void);
