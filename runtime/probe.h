/* Prints a line "feature 0" or "feature 1" for each feature that the runtime uses. */
#pragma once
#include "include/basics.h"

NORETURN void probe_run(void);
