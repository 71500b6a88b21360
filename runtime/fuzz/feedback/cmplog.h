/* Cmplog: logging the operands of a run's comparisons. Ordinary runs pay nothing for it: a
 * throwaway fork maps the original code again and sets a breakpoint on each comparison. */
#pragma once
#include "fuzz/feedback/operands.h"

/* seen returns whether the comparison was of use. Repeated misses remove its breakpoint. */
void cmplog_start(bool (*seen)(const struct comparison *comparison));
