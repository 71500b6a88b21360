/* The memory through which a job calls a custom mutator, which runs in a process of its own. */
#pragma once
#include <stdint.h>

#define EXCHANGE_BYTES 0x1000000
#define EXCHANGE_SIZE 0x2001000

enum mutator_task {
    MUTATOR_FUZZ = 1,         /* afl_custom_fuzz */
    MUTATOR_HAVOC = 2,        /* afl_custom_havoc_mutation, at its own odds */
    MUTATOR_POST_PROCESS = 4, /* afl_custom_post_process */
};

/* The message follows it, and then the donor, each with EXCHANGE_BYTES of room. */
struct exchange {
    uint32_t requests, replies; /* futexes */
    uint32_t offered, wanted;   /* tasks */
    uint32_t size, donor_size, limit;
};
