/* Spelling a number as a field of an input does. */
#pragma once
#include "include/basics.h"

#define NUMBER_LIMIT 24

/* A binary number gets `width` bytes, and one in text at least that many digits. Returns the size.
 */
size_t number_write(uint8_t out[NUMBER_LIMIT], enum number_format format, unsigned width,
                    uint64_t value);
uint64_t number_read_binary(const uint8_t *bytes, enum number_format format, unsigned width);

static inline bool number_is_binary(enum number_format format)
{
    return format == NUMBER_LITTLE_ENDIAN || format == NUMBER_BIG_ENDIAN;
}
