/* Input-to-state replacement, as in RedQueen: where one operand of a comparison occurs in the
 * input, the other operand is tried in its place. */
#pragma once
#include "fuzz/feedback/cmplog.h"
#include "fuzz/corpus/queue.h"

struct replacement {
    uint32_t slot; /* the same for each try of this replacement at this comparison */
    uint32_t message, offset;
    uint8_t old_size, size;
    bool needs_whole_run; /* the comparison comes after an exit point */
    uint8_t bytes[OPERAND_LIMIT];
};

/* The replacements that are waiting to be tried. */
struct replacements {
    const struct entry *entry;
    bool entry_needs_force;
    uint64_t time_used;
    uint32_t count, taken;
    struct replacement list[REPLACEMENT_LIMIT];
};

/* Before any fork. */
void replacements_start(void);
void replacements_start_job(void);
/* Runs the entry once under cmplog, in a fork, and refills the list from its comparisons. */
void replacements_gather(struct replacements *replacements,
                         const struct snapshot_point *snapshot_point, const struct entry *entry,
                         uint64_t timeout);
bool replacements_are_left(struct replacements *replacements);
const struct replacement *replacements_take(struct replacements *replacements);
/* Never tries this replacement again. For one that caused a timeout, as a huge size will. */
void replacements_give_up(const struct replacement *replacement);
