/* Where the trace goes: a copy of the first stderr, which the program can neither use nor close. */
#pragma once
#include "base/call.h"

/* Returns whether it was inherited from a traced process. */
bool outlet_open(void);
void outlet_write(const char *data, size_t size);
/* Returns true if it has answered the call, which would have touched the outlet. */
bool outlet_defend(struct call *call);
/* Finds the descriptor again: a child that shared our memory may have changed the stored number. */
void outlet_find_again(void);
