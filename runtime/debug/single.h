/* One replay, with or without a patch. */
#pragma once
#include "include/basics.h"

NORETURN void replay_single(int plan_fd);
