/* Checkpoints of a stopped replay, as rr has them: forks that sleep until Python goes back to one.
 * Python numbers them from 1, and those that exist differ modulo CHECKPOINT_LIMIT. */
#pragma once
#include "include/basics.h"

/* Before any fork. */
void checkpoints_start(void);
/* Returns in a new process: now, and each time that the checkpoint is restored. */
void checkpoint_take(uint32_t number);
NORETURN void checkpoint_restore(uint32_t number);
void checkpoint_drop(uint32_t number);
