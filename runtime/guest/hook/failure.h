/* Stopping before the program has started. */
#pragma once
#include "include/basics.h"

NORETURN void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));
