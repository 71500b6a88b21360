/* In-process snapshots of the program's memory. The memory is write-protected; the first write to a
 * page saves a copy and adds the page to the hot set, and a restore copies the hot set back. */
#pragma once
#include "include/basics.h"

/* Once for each process. The model must have diverged. */
void snapshot_take(void);
/* False if the run did something that cannot be undone, so the executor must be replaced. Uses
 * vector registers. */
bool snapshot_restore(void);
/* Whether the runtime is now working for the snapshot. For a signal handler that samples. */
bool snapshot_is_busy(void);
/* In a fork that will never be restored: memory behaves as if no snapshot had been taken. */
void snapshot_abandon(void);
