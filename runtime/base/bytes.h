/* Searching and classifying bytes. */
#pragma once
#include "include/basics.h"

static inline bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(uint8_t c)
{
    return (uint8_t)((c | ' ') - 'a') < 26;
}

static inline bool is_hex_digit(uint8_t c)
{
    return is_digit(c) || (uint8_t)((c | ' ') - 'a') < 6;
}

/* A table, since the mutators ask this of bytes that no branch predictor can guess. */
static inline bool is_in_word(uint8_t c)
{
    static const bool table[256] = {['0' ... '9'] = true,
                                    ['A' ... 'Z'] = true,
                                    ['a' ... 'z'] = true,
                                    ['_'] = true,
                                    ['-'] = true};
    return table[c];
}

static inline bool is_in_text(uint8_t c)
{
    return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t';
}

/* How many of the first bytes are of this kind. */
static inline size_t bytes_span(struct bytes bytes, bool (*is_of_kind)(uint8_t))
{
    size_t size = 0;
    while (size < bytes.size && is_of_kind(bytes.data[size]))
        size++;
    return size;
}

static inline struct bytes bytes_from(struct bytes bytes, size_t at)
{
    return (struct bytes){bytes.data + MIN(at, bytes.size), bytes.size - MIN(at, bytes.size)};
}

static inline bool bytes_start_with(struct bytes bytes, struct bytes start)
{
    return start.size <= bytes.size && !memcmp(bytes.data, start.data, start.size);
}

/* The first offset of a pattern that is not empty, from `at` on; -1 if there is none. */
static inline long bytes_find(struct bytes bytes, struct bytes pattern, size_t at)
{
    for (; at + pattern.size <= bytes.size; at++)
        if (bytes.data[at] == *pattern.data && bytes_start_with(bytes_from(bytes, at), pattern))
            return at;
    return -1;
}
