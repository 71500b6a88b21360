/* The bytes of one message while they are edited. */
#pragma once
#include "base/bytes.h"
#include "fuzz/random.h"

struct mutation {
    uint8_t *data;
    uint32_t size, limit; /* the size stays between 1 and limit */
    struct bytes donor;   /* other input to take pieces from */
    struct random *random;
};

static inline uint32_t below(struct mutation *m, uint32_t limit)
{
    return random_below(m->random, limit);
}

/* Replaces old_size bytes with room for new_size. False if the message would not fit. */
static inline bool resize(struct mutation *m, uint32_t at, uint32_t old_size, uint32_t new_size)
{
    uint32_t size = m->size - old_size + new_size;
    if (!size || size > m->limit)
        return false;
    memmove(m->data + at + new_size, m->data + at + old_size, m->size - at - old_size);
    m->size = size;
    return true;
}
