/* A lane's life. It forks a walker for each round and recorded process. The walker replays
 * faithfully and forks a worker at each anchor that is due. */
#pragma once
#include "include/basics.h"

NORETURN void rounds_run(void);
