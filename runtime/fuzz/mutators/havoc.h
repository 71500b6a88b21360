/* Changing the bytes of one message. */
#pragma once
#include "fuzz/random.h"

struct mutation {
    uint8_t *data;
    uint32_t size, limit; /* the size stays between 1 and limit */
    struct bytes donor;   /* other input to take pieces from */
    struct random *random;
};

void mutate(struct mutation *mutation);
