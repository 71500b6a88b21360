/* bzip2, which has no stored blocks. */
#pragma once
#include "include/basics.h"

uint8_t *bzip2_encode(uint8_t *out, struct bytes data);
