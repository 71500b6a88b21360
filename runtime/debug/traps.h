/* A debugger's breakpoints, which are hlt, and its watchpoints, which are protected pages. */
#pragma once
#include "include/basics.h"

/* Also one at the extra address, unless that is 0. Those in code that is not mapped yet wait. */
void traps_set_breakpoints(const struct search *search, uint64_t extra);
void traps_clear_breakpoints(void);
bool traps_has_breakpoint(uint64_t address);

void traps_protect_pages(const struct search *search);
void traps_unprotect_pages(void);
/* Whether the current fault is due only to that protection, as it last was. */
bool traps_caused_fault(void);
