/* The heap checker's announcement, if the program runs under it. */
#pragma once
#include "include/basics.h"
#include "include/checker.h"

void announcement_hear(uint64_t address, uint64_t size);
/* The process runs another program. */
void announcement_forget(void);
/* From now on the runtime sees to the checker's last sweep. */
void announcement_diverge(void);
/* NULL if there is none. */
struct checker *announced_checker(void);
/* What tells the checker's errors apart where the stack does not; 0 if it has found none. */
uint32_t announced_signature(void);
