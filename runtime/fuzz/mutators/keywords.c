/* Looking words up, and swapping them. */
#include "fuzz/mutators/keywords.h"

#include "base/plan.h"
#include "fuzz/mutators/lengths.h"
#include "fuzz/tuning.h"

#define LONGEST_LINE 256

struct bytes word_at(struct bytes text, uint32_t at)
{
    for (int left = KEYWORD_LIMIT; left && at && is_in_word(text.data[at - 1]); left--)
        at--;
    struct bytes rest = {text.data + at, MIN(text.size - at, KEYWORD_LIMIT + 1)};
    return (struct bytes){rest.data, bytes_span(rest, is_in_word)};
}

static int compare(uint32_t position, struct bytes word)
{
    const struct keyword *keyword = &plan->keywords[plan->keyword_order[position]];
    for (size_t i = 0; i < MIN(keyword->size, word.size); i++)
        if ((keyword->data[i] | ' ') != (word.data[i] | ' '))
            return (keyword->data[i] | ' ') - (word.data[i] | ' ');
    return (int)keyword->size - (int)word.size;
}

uint32_t keywords_find(struct bytes word, const uint32_t **first)
{
    uint32_t low = 0, high = word.size >= 2 ? plan->keyword_count : 0;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (compare(middle, word) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < plan->keyword_count && !compare(high, word))
        high++;
    return *first = plan->keyword_order + low, high - low;
}

/* Returns the size of the copy, which follows the line. */
static uint32_t repeat_line(struct mutation *m, uint32_t at)
{
    uint32_t start = at, end = at;
    while (start && m->data[start - 1] != '\n' && at - start < LONGEST_LINE)
        start--;
    while (end < m->size && end - start < LONGEST_LINE && m->data[end++] != '\n')
        continue;
    return m->data[end - 1] == '\n' && resize(m, start, 0, end - start) ? end - start : 0;
}

bool keywords_swap(struct bytes old, struct mutation *m)
{
    for (int i = 0; i < KEYWORD_TRIES && plan->keyword_count && m->size == old.size; i++) {
        const uint32_t *first;
        struct bytes word = word_at(old, below(m, old.size));
        uint32_t count = keywords_find(word, &first), at = word.data - old.data;
        if (!count)
            continue;
        const struct keyword *known = &plan->keywords[first[below(m, count)]];
        const struct keyword *new = &plan->keywords[known->table + below(m, known->table_size)];
        if (!below(m, 3))
            repeat_line(m, at);
        if (!resize(m, at, word.size, new->size))
            return m->size != old.size;
        memcpy(m->data + at, new->data, new->size);
        lengths_repair_edit(old, m, at, word.size);
        return true;
    }
    return false;
}
