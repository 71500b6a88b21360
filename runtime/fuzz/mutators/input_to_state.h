/* Input-to-state replacement: where one side of a comparison stands in the input, the other side
 * is tried in its place. */
#pragma once
#include "fuzz/feedback/cmplog.h"
#include "fuzz/corpus/queue.h"

struct replacement {
    uint32_t slot; /* the same for each try of this replacement at this comparison */
    uint32_t message, offset;
    uint8_t old_size, size;
    uint8_t bytes[OPERAND_LIMIT];
};

/* Those that are waiting. */
struct replacements {
    uint32_t count, taken;
    struct replacement list[REPLACEMENT_LIMIT];
};

/* Before any fork. */
void replacements_start(void);
void replacements_start_job(void);
/* Runs the entry once in a fork, and replaces the replacements. */
void replacements_gather(struct replacements *replacements, const struct world *world,
                         const struct snapshot_point *snapshot_point, const struct entry *entry,
                         uint64_t timeout);
bool replacements_are_left(struct replacements *replacements);
const struct replacement *replacements_take(struct replacements *replacements);
/* For a replacement that made the run time out, as a limit on size will. */
void replacements_give_up(const struct replacement *replacement);
