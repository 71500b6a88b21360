/* Putting the program's memory back as it was, inside one process. It is write-protected; a page
 * that gets written joins the hot set, and restoring copies the hot set back. */
#pragma once
#include "include/basics.h"

/* Once for each process. The model must have diverged. */
void snapshot_take(void);
/* False if the run did something that cannot be undone, so the process is of no more use. */
bool snapshot_restore(void);
