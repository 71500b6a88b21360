/* Options, and values for them. */
#include "fuzz/mutators/arguments.h"

#include "base/numbers.h"
#include "base/plan.h"

#define VALUE_LIMIT 256

static uint32_t any_start(struct mutation *m)
{
    uint32_t at = below(m, m->size + 1);
    while (at && m->data[at - 1])
        at--;
    return at;
}

static uint32_t size_at(const struct mutation *m, uint32_t at)
{
    uint32_t end = at;
    while (end < m->size && m->data[end])
        end++;
    return end - at;
}

static void insert(struct mutation *m, uint32_t at, struct bytes text, char ending)
{
    if (resize(m, at, 0, text.size + 1))
        ((uint8_t *)memcpy(m->data + at, text.data, text.size))[text.size] = ending;
}

/* A number, a word of the program's, or another argument, which may name a file that exists. */
static struct bytes any_value(struct mutation *m, uint8_t buffer[VALUE_LIMIT])
{
    uint32_t way = below(m, 4), at = any_start(m), size = MIN(size_at(m, at), VALUE_LIMIT);
    if (way == 0 && size)
        return (struct bytes){memcpy(buffer, m->data + at, size), size};
    if (way == 1 && plan->token_count) {
        const struct token *token = &plan->tokens[below(m, plan->token_count)];
        return (struct bytes){token->data, token->size};
    }
    uint64_t number = below(m, 2) ? below(m, 10) : random_next(m->random) >> below(m, 64);
    return (struct bytes){buffer, number_write(buffer, NUMBER_DECIMAL, 0, number)};
}

void arguments_mutate(struct mutation *m)
{
    uint8_t buffer[VALUE_LIMIT];
    uint32_t at = any_start(m);
    if (!below(m, 8) && resize(m, at, MIN(size_at(m, at) + 1, m->size - at), 0))
        return;
    const struct token *option = &plan->options[below(m, plan->option_count)];
    bool has_value = !below(m, 3);
    at = below(m, 2) ? at : 0;
    if (has_value)
        insert(m, at, any_value(m, buffer), 0);
    insert(m, at, (struct bytes){option->data, option->size},
           has_value && option->size > 2 && below(m, 2) ? '=' : 0);
}
