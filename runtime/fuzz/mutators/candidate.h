/* The next patch to try: an entry of the queue, with one or two of its messages mutated. */
#pragma once
#include "fuzz/corpus/queue.h"
#include "fuzz/mutators/operators.h"

struct candidate {
    struct patch patch;
    const struct patch *parent;
    uint32_t mutated_message;
    enum operator_kind kind;
    uint64_t payload_site; /* as in struct replacement */
    bool is_replacement, has_new_lengths;
    bool has_operand; /* its replacement is one that a comparison or a detector has asked for */
    bool is_wanted;   /* in the corpus, even with no new coverage */
    struct change changes[CHANGE_LIMIT];
};

struct parents {
    const struct world *world;
    const struct snapshot_point *snapshot_point;
    const struct entry *parent, *donor;
    struct random *random;
    bool is_incremental; /* then only the parent's targets may change */
};

struct replacement;

void candidate_start(void);
void candidate_copy(struct candidate *candidate, const struct patch *parent);
void candidate_make(struct candidate *candidate, const struct parents *parents);
/* False if --depth forbids another change, and for the schedule. */
bool candidate_set(struct candidate *candidate, uint32_t index, struct bytes bytes);
/* False if the replacement would make a patch that is not allowed. */
bool candidate_from_replacement(struct candidate *candidate, const struct entry *entry,
                                const struct replacement *replacement, struct random *random);
/* Where its mutated message last differs from its parent's. */
uint32_t candidate_focus(const struct candidate *candidate);
