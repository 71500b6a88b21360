/* Running the program for real, and logging what crosses the kernel boundary. */
#pragma once
#include "intercept/gate.h"

extern const struct gate_handlers record_handlers;
/* What /proc/self/exe would lead to without the runtime. */
extern char record_program_path[PATH_LIMIT];
