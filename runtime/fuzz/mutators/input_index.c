/* Indexing the input, and queueing replacements of what is found in it. */
#include "fuzz/mutators/input_index.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/plan.h"
#include "fuzz/executor/run.h"
#include "model/proc/real.h"

#define TRIED_SLOTS (1UL << 22)
#define NEVER_AGAIN UINT16_MAX
#define SEARCHED_MESSAGES 512
#define QUAD_SLOTS (2 * SEARCHED_BYTES)
#define PAIRS 65536

/* For each comparison and replacement: the last cmplog run that proposed it, and how many did. */
static struct history {
    uint16_t round;
    struct {
        uint16_t round, count;
    } tried[TRIED_SLOTS];
} *history;

struct occurrence {
    const struct occurrence *next;
    uint32_t message, offset; /* message is an index into search->messages */
};

/* The state of the search, used in the cmplog fork. */
static struct input_index {
    struct replacements *replacements;
    const struct snapshot_point *snapshot_point;
    const struct entry *entry;
    uint16_t round;
    uint32_t count, size, steps, retries, messages[SEARCHED_MESSAGES];
    struct bytes bytes[SEARCHED_MESSAGES];
    /* An index of the input: the occurrences of each byte pair, then of each single byte. */
    const struct occurrence *first[PAIRS + 256];
    bool has_pair[PAIRS];
    struct occurrence occurrences[2 * INDEXED_BYTES];
    /* Of what lies beyond INDEXED_BYTES only the first place of each four bytes is kept, by hash.
     */
    uint32_t quad_slots;
    struct quad {
        uint32_t message : 16, is_set : 1, offset;
    } quads[QUAD_SLOTS];
} *search;

void replacements_start(void)
{
    history = arena_shared(sizeof *history);
}

void replacements_start_job(void)
{
    search = arena_private(sizeof *search);
}

static uint64_t hash_bytes(uint64_t hash, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        hash = hash_step(hash, bytes.data[i]);
    return hash;
}

static bool is_worth_trying(uint32_t slot)
{
    __auto_type tried = &history->tried[slot];
    /* Retries must not hold up the first tries of other entries, so some wait for a later round. */
    if (tried->round != search->round && tried->count && is_power_of_two(tried->count + 1) &&
        search->retries >= RETRIES_PER_ENTRY)
        return false;
    if (tried->round != search->round && tried->count < NEVER_AGAIN)
        tried->round = search->round, tried->count++;
    /* A replacement can fail for unrelated reasons, so it is retried with exponential back-off. */
    return is_power_of_two(tried->count);
}

static uint32_t places_to_try(uint32_t slot, bool is_payload)
{
    uint64_t tries = is_payload ? 1 : MAX(history->tried[slot].count, 1);
    return MIN(PLACES_PER_REPLACEMENT * tries * tries, PLACES_PER_RETRY);
}

static uint32_t key_of(const uint8_t *bytes, size_t size)
{
    return size > 1 ? bytes[0] << 8 | bytes[1] : PAIRS + bytes[0];
}

static struct quad *quad_of(const uint8_t *bytes)
{
    uint32_t four;
    memcpy(&four, bytes, sizeof four);
    return &search->quads[hash_step(0, four) & (search->quad_slots - 1)];
}

/* Its list, with any occurrence in the rest of a large input put first. */
static const struct occurrence *occurrences_of(struct bytes pattern, struct occurrence *far)
{
    const struct occurrence *near = search->first[key_of(pattern.data, pattern.size)];
    const struct quad *quad =
        search->quad_slots && pattern.size >= 4 ? quad_of(pattern.data) : NULL;
    if (!quad || !quad->is_set)
        return near;
    return *far = (struct occurrence){near, quad->message, quad->offset}, far;
}

size_t input_plausible_size(struct bytes pattern)
{
    size_t size = MIN(pattern.size, 1);
    while (size < pattern.size && search->has_pair[key_of(pattern.data + size - 1, 2)])
        size++;
    return size;
}

static uint32_t flags_of(uint32_t index)
{
    return plan->messages[search->messages[index]].flags;
}

static bool replace(uint64_t place, struct bytes pattern, size_t old_size, struct bytes new_bytes,
                    uint64_t site)
{
    unsigned found = 0;
    if (!pattern.size || !new_bytes.size || input_plausible_size(pattern) < pattern.size)
        return false;
    struct replacements *replacements = search->replacements;
    uint32_t slot = hash_bytes(place, new_bytes) % TRIED_SLOTS;
    struct occurrence far;
    for (const struct occurrence *at = occurrences_of(pattern, &far);
         at && found < places_to_try(slot, site); at = at->next, search->steps++) {
        struct bytes bytes = search->bytes[at->message];
        size_t left = bytes.size - at->offset;
        if (pattern.size > left || memcmp(bytes.data + at->offset, pattern.data, pattern.size) ||
            (site && !(flags_of(at->message) & MESSAGE_UNTRUSTED)))
            continue;
        if (replacements->count == REPLACEMENT_LIMIT || (!found++ && !is_worth_trying(slot)))
            return true;
        struct replacement *replacement = &replacements->list[replacements->count];
        *replacement = (struct replacement){site,
                                            slot,
                                            search->messages[at->message],
                                            at->offset,
                                            MIN(old_size, left),
                                            new_bytes.size,
                                            site || run_has_passed_exit_point(),
                                            false,
                                            {0}};
        memcpy(replacement->bytes, new_bytes.data, new_bytes.size);
        replacements->count++;
        search->retries += !site && history->tried[slot].count > 1;
    }
    return found;
}

bool input_replace(uint64_t place, struct bytes pattern, size_t old_size, struct bytes new_bytes)
{
    return replace(place, pattern, old_size, new_bytes, 0);
}

void input_add_payload(uint64_t site, struct bytes pattern, struct bytes payload)
{
    if (payload.size <= PAYLOAD_LIMIT && pattern.size <= UINT8_MAX)
        replace(site, pattern, pattern.size, payload, site);
}

size_t input_longest(struct bytes pattern, uint32_t *flags)
{
    size_t longest = 0;
    struct occurrence far;
    input_charge(1);
    for (const struct occurrence *at = occurrences_of(pattern, &far); at; at = at->next) {
        struct bytes rest = bytes_from(search->bytes[at->message], at->offset);
        size_t size = 0;
        while (size < MIN(rest.size, pattern.size) && rest.data[size] == pattern.data[size])
            size++;
        if (size > longest && flags_of(at->message) & MESSAGE_UNTRUSTED)
            longest = size, *flags = flags_of(at->message);
        search->steps += size + 1;
    }
    return longest;
}

bool input_has_typed(void)
{
    uint32_t flags = 0;
    for (uint32_t i = 0; i < search->count; i++)
        flags |= flags_of(i);
    return flags & MESSAGE_TYPED;
}

bool input_is_common(uint8_t byte)
{
    const struct occurrence *at = search->first[key_of(&byte, 1)];
    for (int i = 0; i < PLACES_PER_REPLACEMENT && at; i++)
        at = at->next;
    return at;
}

void input_charge(uint32_t steps)
{
    search->steps += steps;
    if (search->steps > STEP_LIMIT || search->replacements->count == REPLACEMENT_LIMIT)
        real_exit();
}

static void add_input(uint32_t index)
{
    for (uint32_t i = 0; i < search->count; i++)
        if (search->messages[i] == index)
            return;
    struct bytes bytes = patched_bytes(&search->entry->patch, index);
    if (search->count == SEARCHED_MESSAGES || bytes.size > SEARCHED_BYTES - search->size)
        return;
    search->messages[search->count] = index;
    search->bytes[search->count++] = bytes;
    search->size += bytes.size;
}

/* Goes backwards, so that each list starts at the first offset in the most promising message. */
static void index_input(void)
{
    struct occurrence *next = search->occurrences;
    uint32_t position = search->size;
    if (position > INDEXED_BYTES)
        search->quad_slots = 2U << (31 - __builtin_clz(position));
    for (uint32_t m = search->count; m--;) {
        struct bytes bytes = search->bytes[m];
        for (uint32_t at = bytes.size; at--;) {
            size_t left = bytes.size - at;
            bool is_near = --position < INDEXED_BYTES;
            if (left >= 2)
                search->has_pair[key_of(bytes.data + at, 2)] = true;
            if (!is_near && left >= 4)
                *quad_of(bytes.data + at) = (struct quad){m, true, at};
            for (uint32_t size = 1; is_near && size <= MIN(2, left); size++, next++) {
                const struct occurrence **first = &search->first[key_of(bytes.data + at, size)];
                *next = (struct occurrence){*first, m, at};
                *first = next;
            }
        }
    }
}

/* For the unchanged run, later messages are not searched: their own snapshot points do that, with
 * shorter runs. */
void input_begin(void)
{
    const struct entry *entry = search->entry;
    const struct message *messages = plan->messages;
    if (entry->patch.count)
        add_input(entry->latest_message);
    for (uint32_t i = 0; i < entry->target_count; i++) {
        const struct message *target = &messages[entry->targets[i]];
        bool is_later_input = entry->patch.count &&
                              target->snapshot_point > search->snapshot_point->event &&
                              target->weight >= messages[entry->latest_message].weight;
        if (target->snapshot_point == search->snapshot_point->event || is_later_input ||
            search->snapshot_point->is_tree)
            add_input(entry->targets[i]);
    }
    /* The targets are only a sample. The end of a file is the likeliest to matter. */
    for (uint32_t i = search->snapshot_point->message_count;
         entry->target_count == TARGET_LIMIT && i--;)
        add_input(search->snapshot_point->messages[i]);
    index_input();
}

void input_prepare(struct replacements *replacements, const struct snapshot_point *snapshot_point,
                   const struct entry *entry)
{
    replacements->count = replacements->taken = replacements->time_used = 0;
    replacements->entry = entry;
    search->replacements = replacements, search->snapshot_point = snapshot_point,
    search->entry = entry;
    search->round = ++history->round;
}

bool replacements_are_left(struct replacements *replacements)
{
    while (replacements->taken < replacements->count &&
           history->tried[replacements->list[replacements->taken].slot].count == NEVER_AGAIN)
        replacements->taken++;
    return replacements->taken < replacements->count;
}

const struct replacement *replacements_take(struct replacements *replacements)
{
    return &replacements->list[replacements->taken++];
}

void replacements_give_up(const struct replacement *replacement)
{
    history->tried[replacement->slot].count = NEVER_AGAIN;
}
