/* The bytes of one message while they are edited. */
#pragma once
#include "base/bytes.h"
#include "base/plan.h"
#include "fuzz/random.h"

struct mutation {
    uint8_t *data;
    uint32_t size, limit; /* the size stays between 1 and limit */
    struct bytes donor;   /* other input to take pieces from */
    struct random *random;
    uint32_t focus; /* where the change ended that made this input worth keeping, or 0 */
};

static inline uint32_t below(struct mutation *m, uint32_t limit)
{
    return random_below(m->random, limit);
}

/* An offset, which is near the focus if there is one. */
static inline uint32_t place_below(struct mutation *m, uint32_t limit)
{
    if (!m->focus)
        return below(m, limit);
    uint32_t reach = 2 << below(m, 5), end = MIN(m->focus + reach, limit);
    uint32_t start = end - MIN(end, 2 * reach);
    return start + below(m, end - start);
}

/* There has to be one. Those that the user has given are preferred. */
static inline struct bytes any_token(struct mutation *m)
{
    bool is_given = plan->given_token_count && below(m, 4);
    const struct token *token =
        &plan->tokens[below(m, is_given ? plan->given_token_count : plan->token_count)];
    return (struct bytes){token->data, token->size};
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
