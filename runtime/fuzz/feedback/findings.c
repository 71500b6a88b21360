/* Deduplicating and rate-limiting crashes and timeouts, and writing reports. */
#include "fuzz/feedback/findings.h"

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/tuning.h"

#define SLOTS (1UL << 18)
/* Each report costs Python a replay, so after this many from one place they are rate-limited. */
#define FREE_REPORTS 32

struct throttle {
    uint32_t passed, held;
};

/* The crashes at one instruction and, if that is in the C library, from one caller. */
struct place {
    struct throttle new_stacks, repeats;
};

/* The crashes of one place that have the same return addresses on the stack. */
struct stack {
    uint64_t hits, smallest;
};

static struct {
    struct place places[SLOTS];
    struct stack stacks[SLOTS];
} *seen;

void findings_start(void)
{
    seen = arena_shared(sizeof *seen);
}

void findings_report(enum report_kind kind, struct patch patch, struct outcome outcome)
{
    report_patch((struct report){kind, .edges = coverage_hash(false), outcome}, patch);
}

/* Quadratic back-off. It never blocks for good, so a dropped crash can be reported later. */
static bool passes(struct throttle *throttle)
{
    uint32_t excess = throttle->passed > FREE_REPORTS ? throttle->passed - FREE_REPORTS : 0;
    if (throttle->held++ < excess * excess)
        return false;
    *throttle = (struct throttle){throttle->passed + 1, 0};
    return true;
}

/* Orders patches by number of messages, then by bytes from the first difference to the last. */
static uint64_t size_of(struct patch patch)
{
    uint64_t size = (uint64_t)patch.count << 32;
    for (const struct change *new = patch.changes; new < patch.changes + patch.count; new++) {
        const struct message *old = &plan->messages[new->message];
        size_t shorter = MIN(old->size, new->size), head = 0, tail = 0;
        while (head < shorter && old->data[head] == new->data[head])
            head++;
        while (head + tail < shorter &&
               old->data[old->size - 1 - tail] == new->data[new->size - 1 - tail])
            tail++;
        size += MAX(old->size, new->size) - head - tail;
    }
    return size;
}

static bool is_worth_reporting(struct patch patch, struct outcome outcome)
{
    uint64_t hash =
        hash_step(hash_step(hash_step(patch.world, outcome.code), outcome.place), outcome.caller);
    struct place *place = &seen->places[hash % SLOTS];
    struct stack *stack = &seen->stacks[hash_step(hash, outcome.stack) % SLOTS];
    if (outcome.kind == OUTCOME_TIMEOUT)
        return coverage_keep_hang() | !stack->hits++;
    uint64_t size = size_of(patch);
    if (!stack->hits) {
        if (!passes(&place->new_stacks))
            return false;
        *stack = (struct stack){1, size};
        return true;
    }
    /* Repeats are sampled: the first may not reproduce, and two bugs can share a stack. */
    bool is_sample = ++stack->hits <= REPORTS_PER_FAULT || is_power_of_two(stack->hits);
    if (!(is_sample || size < stack->smallest) || !passes(&place->repeats))
        return false;
    stack->smallest = MIN(stack->smallest, size);
    return true;
}

bool findings_consider(struct patch patch, struct outcome outcome)
{
    if (!is_worth_reporting(patch, outcome))
        return false;
    findings_report(REPORT_FINDING, patch, outcome);
    return true;
}

void findings_suspect(struct patch patch, struct outcome outcome)
{
    uint64_t hits = outcome.leak ? ++seen->stacks[outcome.leak % SLOTS].hits : 0;
    /* Ever more rarely: at 1, 16, 256 and so on. */
    if (hits && is_power_of_two(hits) && __builtin_ctzl(hits) % 4 == 0)
        findings_report(REPORT_SUSPECT, patch, outcome);
}
