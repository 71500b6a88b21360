/* Storing entries, and choosing which to mutate next. */
#include "fuzz/corpus/queue.h"

#include "base/arena.h"
#include "base/plan.h"
#include "fuzz/feedback/coverage.h"

static struct store {
    size_t used;
    uint64_t samples;
    uint8_t bytes[];
} *store;

/* For each edge: the smallest entry that covers it, and how many sampled runs covered it. */
static struct entry **owners;
static uint32_t *samples;

struct bytes patched_bytes(const struct patch *patch, uint32_t index)
{
    for (uint32_t i = 0; i < patch->count; i++)
        if (patch->changes[i].message == index)
            return (struct bytes){patch->changes[i].data, patch->changes[i].size};
    return (struct bytes){plan->messages[index].data, plan->messages[index].size};
}

void queue_start(void)
{
    store = arena_shared(sizeof *store + QUEUE_SPACE);
    owners = arena_shared((plan->counter_count + PAGE) * sizeof *owners);
    samples = arena_shared((plan->counter_count + PAGE) * sizeof *samples);
}

void *queue_allocate(size_t size)
{
    size_t start = __atomic_fetch_add(&store->used, ROUND_UP(size, 8), __ATOMIC_RELAXED);
    return start + size <= QUEUE_SPACE ? store->bytes + start : NULL;
}

/* Copies data into the store, unless it already lies there (from a parent) or in the plan. */
static void *keep(const void *data, size_t size)
{
    if ((size_t)((uint8_t *)data - store->bytes) < QUEUE_SPACE ||
        (uint64_t)data - PLAN_ADDRESS < plan->size)
        return (void *)data;
    void *place = queue_allocate(size);
    return place ? memcpy(place, data, size) : NULL;
}

bool queue_copy(struct patch *patch)
{
    struct change *changes = queue_allocate(patch->count * sizeof *changes);
    for (uint32_t i = 0; i < patch->count && changes; i++) {
        changes[i] = patch->changes[i];
        if (!(changes[i].data = keep(changes[i].data, changes[i].size)))
            return false;
    }
    patch->changes = changes ?: patch->changes;
    return changes;
}

static void claim_edge(void *context, uint32_t edge, uint8_t bucket)
{
    (void)bucket;
    struct entry *entry = context, *owner = owners[edge];
    if (owner && owner->size <= entry->size)
        return;
    if (!__sync_bool_compare_and_swap(&owners[edge], owner, entry))
        return;
    if (owner)
        __atomic_sub_fetch(&owner->owned_edges, 1, __ATOMIC_RELAXED);
    if (!__atomic_fetch_add(&entry->owned_edges, 1, __ATOMIC_RELAXED) ||
        samples[edge] < samples[entry->rarest_edge])
        entry->rarest_edge = edge;
}

struct entry *queue_make_entry(struct patch patch, uint32_t latest_message, const struct run *run)
{
    const uint32_t *targets = keep(run->targets, run->target_count * sizeof *targets);
    struct entry *entry = queue_allocate(sizeof *entry);
    if (!queue_copy(&patch) || !targets || !entry)
        return NULL;
    *entry = (struct entry){.patch = patch,
                            .latest_message = latest_message,
                            .target_count = run->target_count,
                            .targets = targets};
    for (uint32_t i = 0; i < patch.count; i++)
        entry->size += CHANGE_COST + patch.changes[i].size;
    return entry;
}

struct entry *queue_add(struct queue *queue, struct patch patch, uint32_t latest_message,
                        const struct run *run)
{
    struct entry *entry = queue_make_entry(patch, latest_message, run);
    if (!entry)
        return NULL;
    coverage_visit(claim_edge, entry);
    do
        entry->older = queue->newest;
    while (!__sync_bool_compare_and_swap(&queue->newest, entry->older, entry));
    return entry;
}

static void count_edge(void *context, uint32_t edge, uint8_t bucket)
{
    (void)bucket;
    (void)context;
    samples[edge]++;
}

void queue_count_edges(void)
{
    store->samples++;
    coverage_visit(count_edge, NULL);
}

bool queue_favours(const struct entry *entry)
{
    return entry->owned_edges || !entry->patch.count;
}

/* The scheduler picks the entry with the least weighted time spent, so slow entries get fewer runs
 * and new ones catch up. Common edges raise the weight, and not being favoured raises it most. */
static uint64_t charge(const struct entry *entry)
{
    uint64_t frequency = samples[entry->rarest_edge], price = SUPERSEDED_PRICE;
    if (queue_favours(entry))
        price = 1 + (frequency * RARE_ODDS > store->samples) +
                2 * (frequency * COMMON_ODDS > store->samples);
    return (entry->time_spent + STAGE_TIME) * price;
}

static struct entry *after(const struct queue *queue, const struct entry *entry)
{
    return entry && entry->older ? entry->older : queue->newest;
}

struct entry *queue_any(const struct queue *queue, struct entry *from, struct random *random)
{
    for (uint32_t steps = 1 + random_below(random, ENTRIES_SCANNED); steps; steps--)
        from = after(queue, from);
    return from;
}

struct entry *queue_choose(const struct queue *queue, struct entry **scanned, struct random *random)
{
    if (random_one_in(random, ANY_ENTRY_ODDS))
        return queue_any(queue, *scanned, random);
    struct entry *best = NULL, *entry = NULL;
    uint64_t least = UINT64_MAX;
    for (uint32_t i = 0; i < NEWEST_SCANNED + ENTRIES_SCANNED; i++) {
        entry = after(queue, i == NEWEST_SCANNED ? *scanned : entry);
        if (charge(entry) < least)
            best = entry, least = charge(entry);
    }
    *scanned = entry;
    return best;
}
