/* Searching the input for operands, as binary numbers, numbers in text, and strings. */
#include "fuzz/mutators/input_to_state.h"

#include "base/arena.h"
#include "base/sys.h"
#include "base/text.h"
#include "load/mappings.h"

#define TRIED_SLOTS (1UL << 22)
#define NEVER_AGAIN UINT16_MAX
#define SEARCHED_MESSAGES (TARGET_LIMIT + 1)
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
static struct search {
    struct replacements *replacements;
    const struct world *world;
    const struct snapshot_point *snapshot_point;
    const struct entry *entry;
    uint16_t round;
    uint32_t count, size, steps, messages[SEARCHED_MESSAGES];
    struct bytes bytes[SEARCHED_MESSAGES];
    /* An index of the input: the occurrences of each byte pair, then of each single byte. */
    const struct occurrence *first[PAIRS + 256];
    struct occurrence occurrences[2 * SEARCHED_BYTES];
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
    if (tried->round != search->round && tried->count < NEVER_AGAIN)
        tried->round = search->round, tried->count++;
    /* A replacement can fail for unrelated reasons, so it is retried with exponential back-off. */
    return !(tried->count & (tried->count - 1));
}

static uint32_t key_of(const uint8_t *bytes, size_t size)
{
    return size > 1 ? bytes[0] << 8 | bytes[1] : PAIRS + bytes[0];
}

/* The length of the longest prefix of a pattern whose byte pairs all occur in the input. */
static size_t plausible_size(struct bytes pattern)
{
    size_t size = MIN(pattern.size, 1);
    while (size < pattern.size && search->first[key_of(pattern.data + size - 1, 2)])
        size++;
    return size;
}

/* Where the pattern occurs in the input, queues a replacement of old_size bytes by new_bytes. */
static bool replace(uint64_t place, struct bytes pattern, size_t old_size, struct bytes new_bytes)
{
    unsigned found = 0;
    if (!pattern.size || !new_bytes.size || plausible_size(pattern) < pattern.size)
        return false;
    struct replacements *replacements = search->replacements;
    uint32_t slot = hash_bytes(place, new_bytes) % TRIED_SLOTS;
    for (const struct occurrence *at = search->first[key_of(pattern.data, pattern.size)];
         at && found < PLACES_PER_REPLACEMENT; at = at->next, search->steps++) {
        struct bytes bytes = search->bytes[at->message];
        size_t left = bytes.size - at->offset;
        if (pattern.size > left || memcmp(bytes.data + at->offset, pattern.data, pattern.size))
            continue;
        if (replacements->count == REPLACEMENT_LIMIT || (!found++ && !is_worth_trying(slot)))
            return true;
        struct replacement *replacement = &replacements->list[replacements->count];
        *replacement = (struct replacement){
            slot,           search->messages[at->message], at->offset, MIN(old_size, left),
            new_bytes.size, run_has_passed_exit_point(),   {0}};
        memcpy(replacement->bytes, new_bytes.data, new_bytes.size);
        replacements->count++;
    }
    return found;
}

static bool replace_number_in_text(uint64_t place, int64_t old, int64_t new)
{
    struct text pattern, new_bytes;
    pattern.size = new_bytes.size = 0;
    text_add(&pattern, "%ld", old);
    text_add(&new_bytes, "%ld", new);
    return replace(place, (struct bytes){(uint8_t *)pattern.data, pattern.size}, pattern.size,
                   (struct bytes){(uint8_t *)new_bytes.data, new_bytes.size});
}

static bool fits(int64_t value, unsigned size)
{
    int64_t above = size < 8 ? value >> 8 * size : 0;
    return !above || above == -1;
}

static bool replace_integer(uint64_t place, int64_t old, int64_t new, unsigned size)
{
    /* The program may have widened a narrower field. Single bytes are left to havoc. */
    bool found = false;
    for (; size >= 2 && fits(old, size) && fits(new, size) && !found && !fits(new, 1); size /= 2) {
        uint64_t little[] = {old, new};
        uint64_t big[] = {__builtin_bswap64(old) >> (64 - 8 * size),
                          __builtin_bswap64(new) >> (64 - 8 * size)};
        found = replace(place, (struct bytes){(uint8_t *)&little[0], size}, size,
                        (struct bytes){(uint8_t *)&little[1], size});
        found |= replace(place, (struct bytes){(uint8_t *)&big[0], size}, size,
                         (struct bytes){(uint8_t *)&big[1], size});
    }
    return found;
}

static bool use_integers(const struct comparison *comparison, int side)
{
    int64_t values[2] = {0};
    unsigned unused_bits = 64 - 8 * comparison->size;
    for (int i = 0; i < 2; i++) {
        memcpy(&values[i], comparison->operands[i], comparison->size);
        values[i] = (int64_t)((uint64_t)values[i] << unused_bits) >> unused_bits;
    }
    int64_t old = values[side], new = values[!side];
    /* Addresses and small counts are compared all the time, and are not input. */
    if (old == new || mappings_at(new) || (fits(old, 1) && fits(new, 1)))
        return false;
    bool found = false;
    for (int64_t step = 0; step < 3 && (found || !step); step++) {
        int64_t near = (uint64_t)new + (step == 2 ? -1 : step);
        found = replace_integer(comparison->place, old, near, comparison->size);
        found |= replace_number_in_text(comparison->place, old, near);
    }
    return found;
}

static struct bytes as_string(const struct comparison *comparison, int side)
{
    struct bytes string = {comparison->operands[side], 0};
    while (string.size < comparison->sizes[side] && string.data[string.size])
        string.size++;
    return string;
}

static bool use_memory(const struct comparison *comparison, int side)
{
    struct bytes old = as_string(comparison, side), new = as_string(comparison, !side);
    uint64_t place = comparison->place, counted = comparison->third_argument;
    bool found = false;
    if (counted >= 2 && counted <= MIN(comparison->sizes[0], comparison->sizes[1]) &&
        memcmp(old.data, new.data, counted)) {
        /* The input may end before the count does. */
        struct bytes start = {old.data, plausible_size((struct bytes){old.data, counted})};
        found =
            start.size >= 2 && replace(place, start, counted, (struct bytes){new.data, counted});
    }
    if (new.size < 2 || new.size == OPERAND_LIMIT ||
        (old.size == new.size && !memcmp(old.data, new.data, old.size)))
        return found;
    /* A short string is replaced whole. Of a longer one, only as many bytes as the new one has. */
    return replace(place, old, old.size < OPERAND_LIMIT ? old.size : new.size, new) || found;
}

static bool on_comparison(const struct comparison *comparison)
{
    search->steps += STEPS_PER_COMPARISON;
    if (search->steps > STEP_LIMIT || search->replacements->count == REPLACEMENT_LIMIT)
        sys_exit(0);
    __auto_type use = comparison->size ? use_integers : use_memory;
    bool found = use(comparison, 0);
    return use(comparison, 1) || found;
}

static void add_input(uint32_t index)
{
    for (uint32_t i = 0; i < search->count; i++)
        if (search->messages[i] == index)
            return;
    struct bytes bytes = patched_bytes(&search->entry->patch, search->world, index);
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
    for (uint32_t m = search->count; m--;)
        for (uint32_t at = search->bytes[m].size; at--;)
            for (uint32_t size = 1; size <= MIN(2, search->bytes[m].size - at); size++, next++) {
                const struct occurrence **first =
                    &search->first[key_of(search->bytes[m].data + at, size)];
                *next = (struct occurrence){*first, m, at};
                *first = next;
            }
}

/* For the unchanged run, later messages are not searched: their own snapshot points do that, with
 * shorter runs. */
static void begin_search(void)
{
    const struct entry *entry = search->entry;
    const struct message *messages = search->world->messages;
    if (entry->patch.count)
        add_input(entry->latest_message);
    for (uint32_t i = 0; i < entry->target_count; i++) {
        const struct message *target = &messages[entry->targets[i]];
        bool is_later_input = entry->patch.count &&
                              target->snapshot_point > search->snapshot_point->event &&
                              target->weight >= messages[entry->latest_message].weight;
        if (target->snapshot_point == search->snapshot_point->event || is_later_input)
            add_input(entry->targets[i]);
    }
    index_input();
    cmplog_start(on_comparison);
}

void replacements_gather(struct replacements *replacements, const struct world *world,
                         const struct snapshot_point *snapshot_point, const struct entry *entry,
                         uint64_t timeout)
{
    replacements->count = replacements->taken = replacements->time_used = 0;
    replacements->entry = entry;
    search->replacements = replacements, search->world = world,
    search->snapshot_point = snapshot_point, search->entry = entry;
    search->round = ++history->round;
    run_in_scratch_fork(entry->patch, timeout * CMPLOG_SLOWDOWN, begin_search);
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
