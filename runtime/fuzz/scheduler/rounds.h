/* A job's main loop. It forks a fork server for each round and recorded process. The fork server
 * replays the recording and forks an executor at each snapshot point that is due. */
#pragma once
#include "include/basics.h"

NORETURN void rounds_run(void);
