/* Counting runs and finds, with the older ones fading. */
#include "fuzz/mutators/operators.h"

#include "base/arena.h"
#include "fuzz/tuning.h"

#define SCALE 256

static struct yield {
    uint64_t runs, finds;
} *yields;

void operators_start_job(void)
{
    yields = arena_shared(OPERATOR_COUNT * sizeof *yields);
}

/* Each is given a head start: one find, for as many runs as havoc needs for one. */
static uint64_t share_of(enum operator_kind kind)
{
    struct yield own = yields[kind], havoc = yields[OPERATOR_HAVOC];
    uint64_t expected = own.runs * havoc.finds / (havoc.runs + 1);
    uint64_t share = SCALE * (own.finds + SCALE) / (expected + SCALE);
    return MIN(MAX(share, SCALE / LEAST_OPERATOR_SHARE), SCALE);
}

bool operator_is_worth(enum operator_kind kind, struct random *random)
{
    return random_below(random, SCALE) < share_of(kind);
}

uint64_t operator_price(enum operator_kind kind)
{
    return SCALE / share_of(kind);
}

void operator_note_run(enum operator_kind kind, bool has_new_coverage)
{
    struct yield *own = &yields[kind];
    own->finds += has_new_coverage * SCALE;
    if (++own->runs < OPERATOR_MEMORY)
        return;
    for (int i = 0; i < OPERATOR_COUNT; i++)
        yields[i].runs /= 2, yields[i].finds /= 2;
}
