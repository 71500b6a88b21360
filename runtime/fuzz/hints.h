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

/* Those that are waiting. */
struct hints {
    uint32_t count, taken;
    struct hint list[HINT_LIMIT];
};

/* Before any fork. */
void hints_start(void);
void hints_start_lane(void);
/* Runs the entry once in a fork, and replaces the hints. */
void hints_gather(struct hints *hints, const struct world *world, const struct anchor *anchor,
                  const struct entry *entry, uint64_t timeout);
bool hints_are_left(struct hints *hints);
const struct hint *hints_take(struct hints *hints);
/* For a hint that made the run time out, as a limit on size will. */
void hints_give_up(const struct hint *hint);
