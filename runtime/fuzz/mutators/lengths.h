/* Length prefixes and counts: guessing where a message has them, and keeping them true. In each
 * function, `old` is the message before the mutation, and has to stay as it is for good. */
#pragma once
#include "fuzz/mutators/mutation.h"

/* After old_size bytes at `at` have been replaced. */
bool lengths_repair_edit(struct bytes old, struct mutation *m, uint32_t at, uint32_t old_size);
/* After any edits. False if there was nothing to repair. */
bool lengths_repair(struct bytes old, struct mutation *m);
/* Removes or repeats a record with its length prefix. False if the message has none. */
bool lengths_change_record(struct bytes old, struct mutation *m);
