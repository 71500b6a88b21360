/* A fuzzing campaign. The first process forks a walker for each round and recorded process. The
 * walker replays faithfully and forks a worker at each anchor that is due. */
#pragma once
#include "include/basics.h"

NORETURN void campaign_run(int plan_fd);
