/* Searching the input for operands, as binary numbers, numbers in text, and strings. */
#include "fuzz/mutators/input_to_state.h"

#include "base/plan.h"
#include "base/guest.h"
#include "base/text.h"
#include "fuzz/feedback/checksums.h"
#include "fuzz/mutators/custom.h"
#include "load/mappings.h"
#include "model/hooks.h"

static bool replace_number_in_text(uint64_t place, int64_t old, int64_t new)
{
    struct text pattern, new_bytes;
    pattern.size = new_bytes.size = 0;
    text_add(&pattern, "%ld", old);
    text_add(&new_bytes, "%ld", new);
    return input_replace(place, (struct bytes){(uint8_t *)pattern.data, pattern.size}, pattern.size,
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
        found = input_replace(place, (struct bytes){(uint8_t *)&little[0], size}, size,
                              (struct bytes){(uint8_t *)&little[1], size});
        found |= input_replace(place, (struct bytes){(uint8_t *)&big[0], size}, size,
                               (struct bytes){(uint8_t *)&big[1], size});
    }
    return found;
}

/* Small numbers are compared all the time. So this takes only a test for equality with a constant.
 * The bytes that follow it in memory, or its rarity, may show where in the input it is from. */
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
        input_replace(comparison->place, (struct bytes){context, sizeof context}, 1, new))
        return;
    if (!input_is_common(*old.data) &&
        (comparison->sizes[0] == 1 || (*old.data >= ' ' && *new.data >= ' ')))
        input_replace(comparison->place, old, 1, new);
    /* Any other place is a guess. That has a back-off of its own, so that it holds up no better
     * try. */
    else
        input_replace(~comparison->place, old, 1, new);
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
        struct bytes start = {old.data, input_plausible_size((struct bytes){old.data, counted})};
        found = start.size >= 2 &&
                input_replace(place, start, counted, (struct bytes){new.data, counted});
    }
    if (new.size < 2 || new.size == OPERAND_LIMIT ||
        (old.size == new.size && !memcmp(old.data, new.data, old.size)))
        return found;
    /* A short string is replaced whole. Of a longer one, only as many bytes as the new one has. */
    return input_replace(place, old, old.size < OPERAND_LIMIT ? old.size : new.size, new) || found;
}

static bool on_comparison(const struct comparison *comparison)
{
    input_charge(STEPS_PER_COMPARISON);
    __auto_type use = comparison_is_of_integers(comparison) ? use_integers : use_memory;
    bool found = checksums_note(comparison) | use(comparison, 0);
    return use(comparison, 1) || found;
}

static void begin_cmplog(void)
{
    input_begin();
    cmplog_start(on_comparison);
}

void replacements_gather(struct replacements *replacements,
                         const struct snapshot_point *snapshot_point, const struct entry *entry,
                         uint64_t timeout)
{
    input_prepare(replacements, snapshot_point, entry);
    run_in_scratch_fork(entry->patch, timeout * CMPLOG_SLOWDOWN, begin_cmplog);
    if (!custom_offers(MUTATOR_IS_SOLE))
        checksums_nominate(entry);
}
