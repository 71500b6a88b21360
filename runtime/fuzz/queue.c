/* Storing entries, and choosing which to mutate next. */
#include "fuzz/queue.h"

#include "base/arena.h"

static struct store {
    size_t used;
    uint8_t bytes[];
} *store;

void queue_start(void)
{
    store = arena_shared(sizeof *store + QUEUE_SPACE);
}

static void *keep(const void *data, size_t size)
{
    void *place = store->bytes + store->used;
    store->used += ROUND_UP(size, 8);
    return memcpy(place, data, size);
}

bool queue_add(struct queue *queue, struct patch patch, uint32_t latest_message,
               const struct run *run, bool has_new_edge)
{
    if (store->used > QUEUE_SPACE - 2 * CHANGE_LIMIT * MESSAGE_SIZE_LIMIT)
        return false;
    struct change *changes = keep(patch.changes, patch.count * sizeof *changes);
    /* An entry shares the messages that it took over from its parent. */
    for (uint32_t i = 0; i < patch.count; i++)
        if ((size_t)(changes[i].data - store->bytes) >= QUEUE_SPACE)
            changes[i].data = keep(changes[i].data, changes[i].size);
    patch.changes = changes;
    struct entry entry = {queue->newest,
                          patch,
                          latest_message,
                          run->target_count,
                          keep(run->targets, run->target_count * sizeof *run->targets),
                          0,
                          has_new_edge ? 1 : COUNT_ONLY_PENALTY,
                          false};
    queue->newest = keep(&entry, sizeof entry);
    queue->count++;
    return true;
}

const struct entry *queue_any(const struct queue *queue, struct random *random)
{
    const struct entry *entry = queue->newest;
    for (uint32_t skip = random_below(random, queue->count); skip; skip--)
        entry = entry->older;
    return entry;
}

static uint64_t charge(const struct entry *entry)
{
    return (entry->time_spent + TURN_TIME) * entry->time_price;
}

/* Entries share time, not runs, so slow ones cost little and new ones catch up. */
struct entry *queue_choose(const struct queue *queue, struct random *random)
{
    if (random_one_in(random, ANY_ENTRY_ODDS))
        return (struct entry *)queue_any(queue, random);
    struct entry *best = queue->newest;
    for (struct entry *entry = best; entry; entry = entry->older)
        if (charge(entry) < charge(best))
            best = entry;
    return best;
}
