/* AFL++'s colorization. Cmplog cannot tell where in a stretch of padding an operand is from. So it
 * gets a copy of the entry in which padding is random, as far as the run takes the same edges. */
#pragma once
#include "fuzz/corpus/queue.h"

/* The entry itself if there is nothing to change. A copy lasts until the next call. */
const struct entry *colorize(const struct entry *entry, uint64_t timeout);
