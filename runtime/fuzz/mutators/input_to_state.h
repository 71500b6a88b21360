/* Input-to-state replacement, as in RedQueen: where one operand of a comparison occurs in the
 * input, the other operand is tried in its place. */
#pragma once
#include "fuzz/feedback/cmplog.h"
#include "fuzz/mutators/input_index.h"

/* Runs the entry once under cmplog, in a fork, and refills the list from its comparisons. */
void replacements_gather(struct replacements *replacements,
                         const struct snapshot_point *snapshot_point, const struct entry *entry,
                         uint64_t timeout);
