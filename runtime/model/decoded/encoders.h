/* Writing data in a compressed format as fast as that allows, which is without compressing it. */
#pragma once
#include "include/basics.h"

/* The most bytes that any format makes of so many. */
#define ENCODED_LIMIT(size) (2 * (size) + 256)

/* Each returns the end of what it has written. */
uint8_t *encode(enum compression format, uint8_t *out, struct bytes data);
