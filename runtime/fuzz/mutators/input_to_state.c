/* Searching the input for operands, as binary numbers, numbers in text, and strings. */
#include "fuzz/mutators/input_to_state.h"

#include "base/arena.h"
#include "base/plan.h"
#include "base/guest.h"
#include "base/text.h"
#include "fuzz/feedback/checksums.h"
#include "load/mappings.h"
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
static struct search {
    struct replacements *replacements;
    const struct snapshot_point *snapshot_point;
    const struct entry *entry;
    uint16_t round;
    uint32_t count, size, steps, messages[SEARCHED_MESSAGES];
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
    if (tried->round != search->round && tried->count < NEVER_AGAIN)
        tried->round = search->round, tried->count++;
    /* A replacement can fail for unrelated reasons, so it is retried with exponential back-off. */
    return is_power_of_two(tried->count);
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

/* The length of the longest prefix of a pattern whose byte pairs all occur in the input. */
static size_t plausible_size(struct bytes pattern)
{
    size_t size = MIN(pattern.size, 1);
    while (size < pattern.size && search->has_pair[key_of(pattern.data + size - 1, 2)])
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
    struct occurrence far;
    for (const struct occurrence *at = occurrences_of(pattern, &far);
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

static bool replace_integer(uint64_t place, int64_t old, int64_t new, unsigned size)
{
    /* The program may have widened a narrower field. Single bytes have their own rule. */
    bool found = false;
    for (; size >= 2 && integer_fits(old, size) && integer_fits(new, size) && !found &&
           !integer_fits(new, 1);
         size /= 2) {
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

/* Small numbers are compared all the time. So this takes only a test for equality with a constant.
 * The bytes that follow it in memory, or its rarity, have to show where in the input it is from. */
static void use_byte(const struct comparison *comparison)
{
    const uint8_t *next = (const uint8_t *)comparison->place + comparison->length;
    uint8_t context[3];
    struct bytes old = {comparison->operands[0], 1}, new = {comparison->operands[1], 1};
    if (comparison->form != COMPARES_WITH_IMMEDIATE || *old.data == *new.data ||
        ((next[0] | 1) != 0x75 && (next[0] != 0x0f || (next[1] | 1) != 0x85)))
        return;
    if (old.size == comparison->sizes[0] && mappings_at((uint64_t)comparison->homes[0]) &&
        guest_copy(context, comparison->homes[0], sizeof context) &&
        replace(comparison->place, (struct bytes){context, sizeof context}, 1, new))
        return;
    const struct occurrence *at = search->first[key_of(old.data, 1)];
    for (int i = 0; i < PLACES_PER_REPLACEMENT && at; i++)
        at = at->next;
    if (!at && (comparison->sizes[0] == 1 || (*old.data >= ' ' && *new.data >= ' ')))
        replace(comparison->place, old, 1, new);
    /* For a common byte its first places are a guess. That has a back-off of its own, so that it
     * holds up no better try. */
    else if (comparison->sizes[0] == 1)
        replace(~comparison->place, old, 1, new);
}

static bool use_integers(const struct comparison *comparison, int side)
{
    int64_t old = operand_value(comparison, side), new = operand_value(comparison, !side);
    bool is_small = integer_fits(old, 1) && integer_fits(new, 1);
    if (is_small && !side)
        use_byte(comparison);
    if (old == new || is_small || mappings_at(new))
        return false;
    bool found = false;
    for (int64_t step = 0; step < 3 && (found || !step); step++) {
        int64_t near = (uint64_t)new + (step == 2 ? -1 : step);
        found = replace_integer(comparison->place, old, near, comparison->sizes[0]);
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
    uint64_t place = comparison->place, counted = comparison->counted;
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
        real_exit();
    __auto_type use = comparison_is_of_integers(comparison) ? use_integers : use_memory;
    bool found = checksums_note(comparison) | use(comparison, 0);
    return use(comparison, 1) || found;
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
static void begin_search(void)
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
    cmplog_start(on_comparison);
}

void replacements_gather(struct replacements *replacements,
                         const struct snapshot_point *snapshot_point, const struct entry *entry,
                         uint64_t timeout)
{
    replacements->count = replacements->taken = replacements->time_used = 0;
    replacements->entry = entry;
    search->replacements = replacements, search->snapshot_point = snapshot_point,
    search->entry = entry;
    search->round = ++history->round;
    run_in_scratch_fork(entry->patch, timeout * CMPLOG_SLOWDOWN, begin_search);
    checksums_nominate(entry);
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
