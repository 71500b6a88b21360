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
};

void candidate_start(void);
void candidate_make(struct candidate *candidate, const struct breeder *breeder);
