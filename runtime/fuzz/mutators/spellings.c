/* Integers in binary and in digits; strings of bytes as they are and in hex. */
#include "fuzz/mutators/spellings.h"

#include "base/bytes.h"
#include "base/numbers.h"
#include "base/plan.h"

#define FEWEST_DIGITS 3
#define FEWEST_BYTES 4

void haystack_fill(struct haystack *haystack, const struct patch *patch, uint32_t first,
                   const uint32_t *targets, uint32_t target_count)
{
    haystack->count = haystack->last = haystack->last_end = 0;
    for (uint32_t i = 0; i <= target_count; i++) {
        uint32_t message = i ? targets[i - 1] : first, known = 0;
        while (known < haystack->count && haystack->messages[known] != message)
            known++;
        haystack->count += known == haystack->count;
        haystack->messages[known] = message;
        haystack->bytes[known] = patched_bytes(patch, message);
    }
}

/* The longest start of the pattern, if that has `least` bytes. */
static bool find(struct haystack *haystack, struct bytes pattern, size_t least, struct match *match)
{
    struct bytes start = {pattern.data, least};
    match->size = 0;
    for (uint32_t i = 0; i <= haystack->count && least <= pattern.size; i++) {
        uint32_t which = (haystack->last + i) % haystack->count;
        struct bytes bytes = haystack->bytes[which];
        for (long at = i ? 0 : haystack->last_end;
             match->size < pattern.size && (at = bytes_find(bytes, start, at)) >= 0; at++) {
            size_t size = least;
            while (size < MIN(pattern.size, bytes.size - at) &&
                   bytes.data[at + size] == pattern.data[size])
                size++;
            if (size > match->size)
                match->which = which, match->at = at, match->size = size;
        }
    }
    if (match->size)
        haystack->last = match->which, haystack->last_end = match->at + match->size;
    return match->size;
}

static bool find_number(struct haystack *haystack, const uint64_t values[2],
                        enum number_format format, unsigned width, struct match *match)
{
    uint8_t old[NUMBER_LIMIT];
    size_t size = number_write(old, format, width, values[0]);
    match->new_size = number_write(match->new_bytes, format, width, values[1]);
    return (number_is_binary(format) || size >= FEWEST_DIGITS) &&
           find(haystack, (struct bytes){old, size}, size, match);
}

static bool find_integer(struct haystack *haystack, const struct value *old,
                         const struct value *new, struct match *match)
{
    uint64_t values[2] = {0}, both;
    memcpy(&values[0], old->bytes, old->size), memcpy(&values[1], new->bytes, new->size);
    both = values[0] | values[1];
    match->used = old->size;
    /* The program may have widened a narrower field. */
    for (unsigned size = old->size; size >= 2 && (size == 8 || !(both >> 8 * size)); size /= 2)
        if (find_number(haystack, values, NUMBER_BIG_ENDIAN, size, match) ||
            find_number(haystack, values, NUMBER_LITTLE_ENDIAN, size, match) ||
            find_number(haystack, values, NUMBER_HEX, 2 * size, match) ||
            find_number(haystack, values, NUMBER_UPPER_HEX, 2 * size, match))
            return true;
    return find_number(haystack, values, NUMBER_OCTAL, 6, match) ||
           find_number(haystack, values, NUMBER_DECIMAL, 0, match) ||
           find_number(haystack, values, NUMBER_HEX, 0, match) ||
           find_number(haystack, values, NUMBER_UPPER_HEX, 0, match);
}

static size_t spell(uint8_t *out, const struct value *value, enum number_format format)
{
    uint8_t digits[NUMBER_LIMIT];
    size_t width = number_is_binary(format) ? 1 : 2;
    for (size_t i = 0; i < value->size; i++)
        memcpy(out + i * width, digits, number_write(digits, format, width, value->bytes[i]));
    return value->size * width;
}

bool haystack_find(struct haystack *haystack, const struct value *old, const struct value *new,
                   struct match *match)
{
    static const enum number_format formats[] = {NUMBER_BIG_ENDIAN, NUMBER_HEX, NUMBER_UPPER_HEX};
    if (old->is_integer && find_integer(haystack, old, new, match))
        return true;
    /* A digest may be compared a word at a time, and stored in hex. */
    for (size_t i = old->is_integer; i < COUNT(formats) && old->size; i++) {
        uint8_t pattern[2 * DIGEST_LIMIT];
        size_t size = spell(pattern, old, formats[i]), width = size / old->size;
        if (find(haystack, (struct bytes){pattern, size},
                 old->is_integer ? size : FEWEST_BYTES * width, match)) {
            spell(match->new_bytes, new, formats[i]);
            match->used = match->size / width;
            match->new_size = match->size = match->used * width;
            return true;
        }
    }
    return false;
}

bool haystack_has(struct haystack *haystack, const struct value *value)
{
    struct match match;
    return haystack_find(haystack, value, value, &match) && match.used == value->size;
}

bool haystack_has_most(struct haystack *haystack, const struct value *value)
{
    struct match match;
    size_t size = value->size - 1;
    return find(haystack, (struct bytes){value->bytes, size}, size, &match) ||
           find(haystack, (struct bytes){value->bytes + 1, size}, size, &match);
}
