/* AFL's havoc: a stack of small random edits, each of which is a function below. */
#include "fuzz/mutators/havoc.h"

#include "base/plan.h"
#include "base/text.h"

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
    m->data[below(m, m->size)] ^= 1 << below(m, 8);
}

static void set_byte(struct mutation *m)
{
    m->data[below(m, m->size)] ^= 1 + below(m, 255);
}

static void set_printable(struct mutation *m)
{
    m->data[below(m, m->size)] = ' ' + below(m, '~' - ' ' + 1);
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
    uint8_t *place = m->data + below(m, m->size - size + 1);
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
    uint32_t start = below(m, m->size), end;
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
    resize(m, below(m, m->size - size + 1), size, 0);
}

/* Where to put size bytes: inserted, or over others. NULL if there is no room. */
static uint8_t *make_room(struct mutation *m, uint32_t size)
{
    if (size <= m->size && below(m, 2))
        return m->data + below(m, m->size - size + 1);
    uint32_t at = below(m, m->size + 1);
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
    uint32_t at = below(m, m->size + 1);
    if (resize(m, at, 0, 1))
        m->data[at] = below(m, 256);
}

/* Inserts a dictionary token. Half the time it replaces a whole word, to keep text well-formed. */
static void use_token(struct mutation *m)
{
    uint32_t count =
        plan->given_token_count && below(m, 4) ? plan->given_token_count : plan->token_count;
    if (!count) {
        set_byte(m);
        return;
    }
    const struct token *token = &plan->tokens[below(m, count)];
    uint32_t start = below(m, m->size), end = start;
    uint8_t *place = NULL;
    while (start && is_in_word(m->data[start - 1]))
        start--;
    while (end < m->size && is_in_word(m->data[end]))
        end++;
    if (below(m, 2))
        place = make_room(m, token->size);
    else if (resize(m, start, end - start, token->size))
        place = m->data + start;
    if (place)
        memcpy(place, token->data, token->size);
}

/* Repeats a short block, up to the size limit, to find fixed buffers and deep recursion. */
static void repeat_block(struct mutation *m)
{
    uint32_t size = block_size(m, MIN(m->size, 16)), at = below(m, m->size - size + 1);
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

void mutate(struct mutation *m)
{
    /* An edit that is listed more than once is chosen that much more often. */
    static void (*const edits[])(struct mutation *) = {
        flip_bit,       set_byte,       set_byte,    set_printable,         set_printable,
        change_integer, change_integer, copy_block,  change_number_in_text, change_number_in_text,
        delete_block,   delete_block,   copy_block,  splice_block,          fill_block,
        insert_byte,    use_token,      use_token,   change_field,          change_field,
        change_field,   repeat_block,   change_tail,
    };
    static const uint8_t stack_sizes[] = {1, 1, 1, 1, 2, 2, 2, 3, 4, 4, 8, 16};
    if (!m->size)
        m->data[m->size++] = 0;
    for (uint32_t count = stack_sizes[below(m, COUNT(stack_sizes))]; count; count--)
        edits[below(m, COUNT(edits))](m);
}
