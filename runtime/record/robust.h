/* Robust mutexes in shared memory whose owner is killed. The kernel does not have the program's
 * list of them, and its store would not be logged. So the process that kills or reaps the owner
 * frees them. All of this is for the holder of the tree's lock. */
#pragma once
#include "base/call.h"

/* Tells the tree which ones the current thread has. */
void robust_publish(void);
/* True if it has freed any. */
bool robust_free_after(const struct call *call);
