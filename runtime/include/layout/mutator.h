/* The memory through which a job calls a custom mutator, which runs in a process of its own. */
#pragma once
#include <stdint.h>

#define EXCHANGE_BYTES 0x1000000
#define EXCHANGE_SIZE 0x2001000

enum mutator_task {
    MUTATOR_FUZZ = 1,         /* afl_custom_fuzz, or LLVMFuzzerCustomMutator */
    MUTATOR_HAVOC = 2,        /* afl_custom_havoc_mutation, at its own odds */
    MUTATOR_POST_PROCESS = 4, /* afl_custom_post_process */
    MUTATOR_SPLICE = 8,       /* LLVMFuzzerCustomCrossOver */
    MUTATOR_IS_SOLE = 16,     /* no task: every input has to come from it, as under libFuzzer */
};

/* The message follows it, and then the donor, each with EXCHANGE_BYTES of room. */
struct exchange {
    uint32_t requests, replies; /* futexes */
    uint32_t offered, wanted;   /* tasks */
    uint32_t size, donor_size, limit;
    uint32_t
        asks_for_havoc; /* the reply is a call of LLVMFuzzerMutate, and the next request its end */
};
