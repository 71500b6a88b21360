/* The checker's start and end, and its side of the runtime's interface. */
#pragma once
#include "include/checker.h"

extern struct checker checker __attribute__((visibility("hidden")));
