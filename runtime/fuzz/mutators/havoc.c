/* AFL's havoc: a stack of small random edits, each of which is a function below. */
#include "fuzz/mutators/havoc.h"

#include "base/plan.h"
#include "base/text.h"
#include "fuzz/mutators/odds.h"
#include "fuzz/mutators/syntax.h"
#include "fuzz/tuning.h"

#define LARGEST_STEP 35

/* A random size, usually small, between 1 and limit. limit must not be 0. */
static uint32_t block_size(struct mutation *m, uint32_t limit)
{
    static const uint32_t scales[] = {2, 4, 4, 8, 8, 16, 32, 32, 128, 1024};
    uint32_t scale = scales[below(m, COUNT(scales))];
    return 1 + below(m, MIN(limit, scale));
}

static void flip_bit(struct mutation *m)
{
    m->data[place_below(m, m->size)] ^= 1 << below(m, 8);
}

static void set_byte(struct mutation *m)
{
    m->data[place_below(m, m->size)] ^= 1 + below(m, 255);
}

static void set_printable(struct mutation *m)
{
    m->data[place_below(m, m->size)] = ' ' + below(m, '~' - ' ' + 1);
}

/* A power of two, or a neighbour of one, of either sign. */
static uint64_t boundary_value(struct mutation *m, unsigned bits)
{
    static const uint8_t usual[] = {0, 0, 7, 7, 8, 8, 15, 16, 31, 32, 63};
    unsigned shift = below(m, 2) ? usual[below(m, COUNT(usual))] % (bits + 1) : below(m, bits);
    uint64_t value = (shift < 64 ? 1UL << shift : 0) + below(m, 3) - 1;
    return below(m, 4) ? value : -value;
}

static void change_integer(struct mutation *m)
{
    uint32_t size = 1 << below(m, 4);
    while (size > m->size)
        size /= 2;
    uint8_t *place = m->data + place_below(m, m->size - size + 1);
    bool big_endian = below(m, 2);
    uint64_t value = 0;
    for (uint32_t i = 0; i < size; i++)
        value |= (uint64_t)place[big_endian ? size - 1 - i : i] << 8 * i;
    if (below(m, 2))
        value = boundary_value(m, 8 * size);
    else
        value += (1L + below(m, LARGEST_STEP)) * (below(m, 2) ? 1 : -1);
    for (uint32_t i = 0; i < size; i++)
        place[big_endian ? size - 1 - i : i] = value >> 8 * i;
}

static void change_number_in_text(struct mutation *m)
{
    uint32_t start = place_below(m, m->size), end;
    for (uint32_t left = MIN(m->size, 256); left && !is_digit(m->data[start]); left--)
        start = start + 1 < m->size ? start + 1 : 0;
    if (!is_digit(m->data[start]))
        return;
    while (start && is_digit(m->data[start - 1]))
        start--;
    uint64_t value = 0;
    for (end = start; end < m->size && is_digit(m->data[end]); end++)
        value = value * 10 + m->data[end] - '0';
    uint64_t choices[] = {value + 1 + below(m, LARGEST_STEP),
                          value - 1 - below(m, LARGEST_STEP),
                          value * (2 + below(m, 15)),
                          value / 2,
                          below(m, 256),
                          random_next(m->random) >> below(m, 64),
                          boundary_value(m, 64),
                          boundary_value(m, 32)};
    struct text number;
    number.size = 0;
    text_add(&number, "%ld", (long)choices[below(m, COUNT(choices))]);
    start -= start && m->data[start - 1] == '-';
    if (resize(m, start, end - start, number.size))
        memcpy(m->data + start, number.data, number.size);
}

static void delete_block(struct mutation *m)
{
    uint32_t size = block_size(m, m->size);
    resize(m, place_below(m, m->size - size + 1), size, 0);
}

/* Where to put size bytes: inserted, or over others. NULL if there is no room. */
static uint8_t *make_room(struct mutation *m, uint32_t size)
{
    if (size <= m->size && below(m, 2))
        return m->data + place_below(m, m->size - size + 1);
    uint32_t at = place_below(m, m->size + 1);
    return resize(m, at, 0, size) ? m->data + at : NULL;
}

static void put(struct mutation *m, struct bytes source)
{
    uint8_t piece[1024];
    if (!source.size)
        return;
    uint32_t size = block_size(m, MIN(source.size, sizeof piece));
    memcpy(piece, source.data + below(m, source.size - size + 1), size);
    uint8_t *place = make_room(m, size);
    if (place)
        memcpy(place, piece, size);
}

static void copy_block(struct mutation *m)
{
    put(m, (struct bytes){m->data, m->size});
}

static void splice_block(struct mutation *m)
{
    put(m, m->donor);
}

static void fill_block(struct mutation *m)
{
    uint8_t value = below(m, 2) ? below(m, 256) : m->data[below(m, m->size)];
    uint32_t size = block_size(m, m->limit);
    uint8_t *place = make_room(m, size);
    if (place)
        memset(place, value, size);
}

static void insert_byte(struct mutation *m)
{
    uint32_t at = place_below(m, m->size + 1);
    if (resize(m, at, 0, 1))
        m->data[at] = below(m, 256);
}

/* Inserts a dictionary token. Half the time it replaces a whole word, to keep text well-formed. */
static void use_token(struct mutation *m)
{
    if (!plan->token_count) {
        set_byte(m);
        return;
    }
    struct bytes token = any_token(m);
    uint32_t start = place_below(m, m->size), end = start;
    uint8_t *place = NULL;
    while (start && is_in_word(m->data[start - 1]))
        start--;
    while (end < m->size && is_in_word(m->data[end]))
        end++;
    if (below(m, 2))
        place = make_room(m, token.size);
    else if (resize(m, start, end - start, token.size))
        place = m->data + start;
    if (place)
        memcpy(place, token.data, token.size);
}

/* Takes the donor's bytes at the same offset, from where the two next differ. */
static void cross_block(struct mutation *m)
{
    uint32_t end = MIN(m->size, m->donor.size), at = end ? below(m, end) : 0;
    while (at < end && m->data[at] == m->donor.data[at])
        at++;
    if (at < end)
        memmove(m->data + at, m->donor.data + at, block_size(m, end - at));
}

/* Repeats a short block, up to the size limit, to find fixed buffers and deep recursion. */
static void repeat_block(struct mutation *m)
{
    uint32_t size = block_size(m, MIN(m->size, 16)), at = place_below(m, m->size - size + 1);
    uint32_t added = below(m, (m->limit - m->size) / size + 1) * size;
    if (resize(m, at + size, 0, added))
        for (uint32_t i = 0; i < added; i++)
            m->data[at + size + i] = m->data[at + i];
}

/* Splices on the donor's tail, from the same offset or a random one, or truncates the message. */
static void change_tail(struct mutation *m)
{
    uint32_t at = 1 + below(m, m->size), from = below(m, 2) ? at : below(m, m->donor.size + 1);
    uint32_t size = MIN(m->donor.size - MIN(from, m->donor.size), m->limit - at);
    m->size = at + (below(m, 4) ? size : 0);
    memcpy(m->data + at, m->donor.data + from, m->size - at);
}

/* A random field: from the start or just after a delimiter, up to and including the next one. */
static struct bytes any_field(struct mutation *m, struct bytes text, uint8_t delimiter)
{
    uint32_t start = below(m, text.size), end = start;
    while (start && text.data[start - 1] != delimiter)
        start--;
    while (end < text.size && text.data[end++] != delimiter)
        continue;
    return (struct bytes){text.data + start, end - start};
}

/* Removes, adds or replaces a whole line, statement or field, so that text stays well-formed. */
static void change_field(struct mutation *m)
{
    uint8_t piece[256], delimiter = '\n';
    for (int tries = below(m, 4) ? 8 : 0; tries && (tries == 8 || is_in_word(delimiter)); tries--)
        delimiter = m->data[below(m, m->size)];
    struct bytes own = {m->data, m->size}, old = any_field(m, own, delimiter);
    struct bytes new = any_field(m, m->donor.size && below(m, 2) ? m->donor : own, delimiter);
    uint32_t at = old.data - m->data, way = below(m, 4),
             size = way ? MIN(new.size, sizeof piece) : 0;
    memcpy(piece, new.data, size);
    if (resize(m, at, way == 1 ? 0 : old.size, size))
        memcpy(m->data + at, piece, size);
}

static bool is_text(const struct mutation *m)
{
    uint32_t size = MIN(m->size, TEXT_SAMPLE), others = 0;
    for (uint32_t i = 0; i < size; i++)
        others += !is_in_text(m->data[i]);
    return others * 8 <= size;
}

/* Each edit, with its first odds in other data and in text. */
static const struct edit {
    uint8_t weights[2];
    void (*apply)(struct mutation *m);
} edits[] = {
    {{1, 1}, flip_bit},
    {{2, 2}, set_byte},
    {{2, 2}, set_printable},
    {{2, 2}, change_integer},
    {{2, 2}, change_number_in_text},
    {{2, 2}, delete_block},
    {{2, 2}, copy_block},
    {{1, 1}, splice_block},
    {{2, 0}, cross_block},
    {{1, 1}, fill_block},
    {{1, 1}, insert_byte},
    {{2, 2}, use_token},
    {{3, 3}, change_field},
    {{1, 1}, repeat_block},
    {{1, 1}, change_tail},
    {{1, 3}, syntax_swap_word},
    {{0, 2}, syntax_swap_term},
    {{0, 2}, syntax_add_phrase},
    {{0, 1}, syntax_delete_phrase},
    {{0, 3}, syntax_add_word},
    {{0, 3}, syntax_swap_between},
};

void havoc_start_job(void)
{
    static const uint8_t doublings[] = {4, 3, 3, 1, 1};
    _Static_assert(COUNT(edits) <= CHOICE_LIMIT, "too many edits");
    odds_start_job();
    for (int text = 0; text < 2; text++) {
        for (size_t i = 0; i < COUNT(edits); i++)
            odds_add(CHOICE_OF_EDIT, text, edits[i].weights[text]);
        for (size_t i = 0; i < COUNT(doublings); i++)
            odds_add(CHOICE_OF_STACK, text, doublings[i]);
        odds_add(CHOICE_OF_FOCUS, text, 1), odds_add(CHOICE_OF_FOCUS, text, 1);
    }
}

void mutate(struct mutation *m)
{
    if (!m->size)
        m->data[m->size++] = 0;
    bool text = is_text(m);
    if (m->focus && !odds_choose(CHOICE_OF_FOCUS, text, m->random))
        m->focus = 0;
    for (uint32_t count = 1 << odds_choose(CHOICE_OF_STACK, text, m->random); count; count--)
        edits[odds_choose(CHOICE_OF_EDIT, text, m->random)].apply(m);
}

void mutate_smaller(struct mutation *m)
{
    uint32_t size = 1 + below(m, 1 + (m->size >> (1 + below(m, 4))));
    if (is_text(m) && !below(m, 3))
        syntax_delete_phrase(m);
    else
        resize(m, below(m, 4) ? below(m, m->size - size + 1) : m->size - size, size, 0);
}
