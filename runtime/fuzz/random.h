/* The fuzzer's random numbers: SplitMix64. */
#pragma once
#include "include/basics.h"

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
    uint64_t value = random->state += 0x9e3779b97f4a7c15UL;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9UL;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebUL;
    return value ^ (value >> 31);
}

/* 0 if limit is 0. */
static inline uint32_t random_below(struct random *random, uint32_t limit)
{
    return (random_next(random) >> 32) * limit >> 32;
}

static inline bool random_one_in(struct random *random, uint32_t odds)
{
    return !random_below(random, odds);
}
