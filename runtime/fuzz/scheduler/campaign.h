/* A fuzzing campaign. The first process forks the jobs, and replaces one that is killed. */
#pragma once
#include "include/basics.h"

NORETURN void campaign_run(int plan_fd);
