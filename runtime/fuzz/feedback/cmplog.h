/* Cmplog: logging the operands of a run's comparisons. Ordinary runs pay nothing for it: a
 * throwaway fork maps the original code again and sets a breakpoint on each comparison. */
#pragma once
#include "include/basics.h"

#define OPERAND_LIMIT 32

struct comparison {
    uint64_t place;
    uint8_t size; /* of integer operands; 0 for the memory at a call's first two arguments */
    uint8_t sizes[2];
    uint8_t operands[2][OPERAND_LIMIT];
    uint64_t third_argument;
};

/* seen returns whether the comparison matched input. Repeated misses remove its breakpoint. */
void cmplog_start(bool (*seen)(const struct comparison *comparison));
