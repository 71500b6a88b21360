/* Futexes. A waiter is a thread whose struct wait has the address. */
#pragma once
#include "model/syscall.h"

/* As a thread exits: wakes the one that joins it, or that waits for a robust lock. */
void futex_wake_one(uint32_t *word);
