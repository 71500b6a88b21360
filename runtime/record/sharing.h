/* Processes that share writable memory take turns, as threads do. Each holds the tree's lock while
 * it runs the program's code, and logs its stores before it lets go. So the log has every state of
 * that memory that any of them saw, and each process can still be replayed alone. */
#pragma once
#include "base/parts.h"

/* Whether this process takes turns with others. */
bool sharing_is_active(void);
/* For the thread that holds the scheduler lock. These do nothing unless sharing is active. */
void sharing_lock(void);
void sharing_unlock(void);

/* Around each call that is run for the program. */
void sharing_before_call(const struct call *call, const struct before *before);
void sharing_after_call(const struct call *call, const struct before *before);
/* Whether others have had their turn since the program last ran, or there are none. */
bool sharing_is_logged(void);
/* Leaves the process without the lock. Parent and child each take it again. */
void sharing_before_fork(void);
/* The process is about to end. */
void sharing_leave(void);
