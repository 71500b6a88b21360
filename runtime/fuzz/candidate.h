/* The next patch to try: an entry of the queue, with one or two of its messages mutated. */
#pragma once
#include "fuzz/queue.h"

struct candidate {
    struct patch patch;
    uint32_t mutated_message;
    struct change changes[CHANGE_LIMIT];
};

struct breeder {
    const struct world *world;
    const struct anchor *anchor;
    const struct entry *parent, *donor;
    struct random *random;
    bool is_inside; /* the snapshot lies inside the parent's run, so only its targets may change */
};

struct hint;

struct bytes patched_bytes(const struct patch *patch, const struct world *world, uint32_t index);

void candidate_start(void);
void candidate_make(struct candidate *candidate, const struct breeder *breeder);
/* False if the hint would make a patch that is not allowed. */
bool candidate_from_hint(struct candidate *candidate, const struct breeder *breeder,
                         const struct hint *hint);
