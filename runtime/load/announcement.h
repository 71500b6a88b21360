/* How the heap checker registers with the runtime, if the program runs under it. */
#pragma once
#include "include/basics.h"
#include "include/checker.h"

void announcement_hear(uint64_t address, uint64_t size);
/* Called when the process executes another program. */
void announcement_forget(void);
/* From now on the runtime calls the checker's final sweep when a run ends. */
void announcement_diverge(void);
/* Changes the byte of the plan's filling. */
void announcement_fill(uint8_t byte);
/* NULL if there is none. */
struct checker *announced_checker(void);
/* The value that distinguishes checker errors with the same stack; 0 if it has found none. */
uint32_t announced_signature(void);
