/* Running the program for real, and logging what crosses the kernel boundary. */
#pragma once
#include "intercept/gate.h"

extern const struct gate_handlers record_handlers;
