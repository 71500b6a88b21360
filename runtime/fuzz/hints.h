/* Input-to-state replacement: where one side of a comparison stands in the input, the other side
 * is tried in its place. */
#pragma once
#include "fuzz/operands.h"
#include "fuzz/queue.h"

struct hint {
    uint32_t slot; /* the same for each try of this replacement at this comparison */
    uint32_t message, offset;
    uint8_t old_size, size;
    uint8_t bytes[OPERAND_LIMIT];
};

/* Before any fork. */
void hints_start(void);
/* Runs the entry once in a fork, and replaces the hints that are waiting. */
void hints_gather(const struct world *world, const struct entry *entry, uint64_t timeout);
bool hints_are_left(void);
const struct hint *hints_take(void);
/* For a hint that made the run time out, as a limit on size will. */
void hints_give_up(const struct hint *hint);
