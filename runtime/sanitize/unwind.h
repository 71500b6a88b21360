/* Unwinding by .eh_frame, since few programs keep frame pointers. */
#pragma once
#include "sanitize/traces.h"

/* Goes to the caller's frame. False at the outermost, or at one that has no plain rule. */
bool unwind_step(struct frame *frame);
/* Code has been unloaded. */
void unwind_forget(void);
