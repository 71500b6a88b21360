/* The plan that Python wrote for this launch. */
#pragma once
#include "include/basics.h"

static const struct plan *const plan = (const struct plan *)PLAN_ADDRESS;

/* Returns 0 or a negative errno. */
long plan_map(int fd);
