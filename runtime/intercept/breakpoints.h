/* Breakpoints that the runtime sets in the program's code for itself. No snapshot undoes them. */
#pragma once
#include <ucontext.h>

#include "include/basics.h"

/* Runs in signal context, before the instruction, which it may skip. Returns whether the breakpoint
 * stays. Of several at one place the latest runs first, and the others unless it has changed rip.
 */
typedef bool breakpoint_handler(void *context, ucontext_t *interrupted);

/* Does nothing if this handler has one there already, or if there is no room for another. */
void breakpoint_set(uint64_t address, breakpoint_handler *handler, void *context);
/* Removes all of this handler's. */
void breakpoints_clear(breakpoint_handler *handler);
/* The code that they were in is gone. */
void breakpoints_forget(void);
bool breakpoint_is_at(uint64_t address);
/* Changes a byte of code. False if nothing is mapped there. */
bool breakpoint_write(uint8_t *place, uint8_t byte);
/* Sets again one whose instruction faulted while it was stepped over. */
void breakpoints_settle(void);
/* True if the SIGTRAP was for one of these. */
bool breakpoints_on_trap(ucontext_t *interrupted);
