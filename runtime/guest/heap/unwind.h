/* Unwinding by .eh_frame, since few programs keep frame pointers. */
#pragma once
#include "include/basics.h"

/* A frame of the program, at a call. */
struct frame {
    uint64_t return_address, rsp, rbp;
};

/* Goes to the caller's frame. False at the outermost, or at one that has no plain rule. */
bool unwind_step(struct frame *frame);
/* Code has been unloaded. */
void unwind_forget(void);
