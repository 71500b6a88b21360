/* Seeing what a run compares. Ordinary runs pay nothing for it: a process that will be thrown away
 * goes back to the original code, with a breakpoint on each comparison. */
#pragma once
#include "include/basics.h"

#define OPERAND_LIMIT 32

struct comparison {
    uint64_t place;
    uint8_t size; /* of the integers; 0 for the first two arguments of a call, as memory */
    uint8_t sizes[2];
    uint8_t operands[2][OPERAND_LIMIT];
    uint64_t third_argument;
};

/* seen returns whether the comparison was of use. A place that keeps being of none is left. */
void cmplog_start(bool (*seen)(const struct comparison *comparison));
