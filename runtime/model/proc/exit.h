/* Ending a process, and the run. */
#pragma once
#include "include/basics.h"

/* An exit or a signal ends the current process, and the run ends with the last process. A crash in
 * any of them ends the run at once, as does every other outcome. */
NORETURN void model_end(enum outcome_kind kind, uint32_t code);
/* Ends the run as aborted, for an error at the call that the site stands for. */
NORETURN void model_detect(enum detector detector, uint64_t site);
