/* Inverting ever longer stretches of a message while the run takes the same edges, and ever shorter
 * ones when it does not. */
#include "fuzz/executor/deterministic.h"

#include "base/arena.h"
#include "base/plan.h"
#include "fuzz/executor/attempt.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/mutators/custom.h"

#define EFFECT_SLOTS (1UL << 20)
#define LONGEST_STRETCH 64

/* For each effect of a byte: how many entries have shown it, the last of them, and in how many
 * bytes. */
static struct effect {
    const struct entry *entry;
    uint32_t entries, bytes;
} *effects;

/* The run of an entry as it is. */
static struct {
    const struct entry *entry;
    uint64_t hash;
    bool edges[];
} *plain;

void deterministic_start(void)
{
    effects = arena_shared(EFFECT_SLOTS * sizeof *effects);
}

void deterministic_start_job(void)
{
    plain = arena_shared(sizeof *plain + plan->counter_count + PAGE);
}

bool deterministic_is_free(const struct point *point)
{
    return !point->walk.entry && point->place->is_main && !plan->blackbox &&
           !custom_offers(MUTATOR_IS_SOLE);
}

void deterministic_begin(struct point *point, struct entry *entry)
{
    entry->has_deterministic = true;
    point->walk = (struct walk){entry, .stretch = 1, .inversions_left = INVERSIONS_PER_ENTRY};
    /* A parser that has taken the latest change looks at the byte after it next. */
    if (entry->focus < patched_bytes(&entry->patch, entry->latest_message).size)
        point->walk.at = entry->focus, point->walk.mask = UINT8_MAX;
}

bool deterministic_is_due(const struct point *point, uint64_t now)
{
    return point->walk.entry && job->deterministic_time < (now - job->start) / DETERMINISTIC_SHARE;
}

/* With bytes of the message xored. False if the walk cannot go on there. */
static bool run_xored(struct point *point, uint8_t size, uint8_t mask, bool may_exit)
{
    const struct walk *walk = &point->walk;
    struct bytes old = patched_bytes(&walk->entry->patch, walk->entry->latest_message);
    struct replacement replacement = {
        .message = walk->entry->latest_message, .offset = walk->at, .old_size = size, .size = size};
    struct candidate candidate;
    for (uint32_t i = 0; i < size; i++)
        replacement.bytes[i] = old.data[walk->at + i] ^ mask;
    if (!candidate_from_replacement(&candidate, walk->entry, &replacement, &job->random))
        return false;
    candidate.kind = OPERATOR_DETERMINISTIC;
    uint64_t start = job_now();
    enum outcome_kind kind = attempt(point, &candidate, may_exit);
    /* One stall of the machine must not stop the stage for long. */
    job->deterministic_time +=
        MIN(job_now() - start, point->timeout) * operator_price(candidate.kind);
    return kind != OUTCOME_TIMEOUT;
}

static void note_plain_edge(void *context, uint32_t edge, uint8_t bucket)
{
    (void)context, (void)bucket;
    plain->edges[edge] = true;
}

static void hash_gained_edge(void *hash, uint32_t edge, uint8_t bucket)
{
    (void)bucket;
    if (!plain->edges[edge])
        *(uint64_t *)hash = hash_step(*(uint64_t *)hash, edge);
}

/* The edges that the last run has gained tell what kind of field a byte is. Each kind is tried
 * again ever more rarely, since what its values lead to depends on the rest of the input. */
static bool is_worth_each_value(const struct entry *entry)
{
    uint64_t hash = 0;
    coverage_visit(hash_gained_edge, &hash);
    struct effect *effect = &effects[hash % EFFECT_SLOTS];
    if (effect->entry != entry)
        *effect = (struct effect){entry, effect->entries + 1, 0};
    /* The first such byte, and in turn one of the next three. */
    uint32_t byte = effect->bytes++;
    return (effect->entries < 4 || is_power_of_two(effect->entries)) &&
           (!byte || byte == (uint32_t)__builtin_ctz(effect->entries) % 4);
}

static void invert(struct point *point, uint32_t size)
{
    struct walk *walk = &point->walk;
    bool has_ended = run_xored(point, size, UINT8_MAX, false);
    walk->inversions_left--;
    if (has_ended && coverage_hash(false) == plain->hash)
        walk->at += size, walk->stretch = MIN(2 * size, LONGEST_STRETCH);
    else if (size > 1)
        walk->stretch = size / 2;
    else if (has_ended && is_worth_each_value(walk->entry))
        walk->mask = UINT8_MAX - 1;
    else
        walk->at++;
}

void deterministic_try(struct point *point)
{
    struct walk *walk = &point->walk;
    uint32_t size = patched_bytes(&walk->entry->patch, walk->entry->latest_message).size;
    if (walk->mask) {
        walk->mask = run_xored(point, 1, walk->mask, true) ? walk->mask - 1 : 0;
        if (!walk->mask)
            walk->at = walk->inversions_left == INVERSIONS_PER_ENTRY ? 0 : walk->at + 1;
    } else if (walk->at >= size || !walk->inversions_left) {
        walk->entry = NULL;
    } else if (plain->entry == walk->entry) {
        invert(point, MIN(walk->stretch, size - walk->at));
    } else if (run_xored(point, 1, 0, false)) {
        memset(plain->edges, 0, plan->counter_count);
        coverage_visit(note_plain_edge, NULL);
        plain->entry = walk->entry, plain->hash = coverage_hash(false);
    } else {
        walk->entry = NULL;
    }
}
