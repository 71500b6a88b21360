/* A term is a word, a quoted string, or brackets with what they hold. A phrase goes from the end of
 * one term to the end of a later one, as ", b" and ".length" do. */
#include "fuzz/mutators/syntax.h"

#include "base/plan.h"

#define PIECE_LIMIT 256
#define BETWEEN_TRIES 4

static bool is_in_name(uint8_t c)
{
    return is_in_word(c) & (c != '-');
}

static int depth_change(uint8_t c)
{
    static const int8_t changes[256] = {['('] = 1,  ['['] = 1,  ['{'] = 1,
                                        [')'] = -1, [']'] = -1, ['}'] = -1};
    return changes[c];
}

/* The end of the term that starts here, or 0. */
static uint32_t term_end(struct bytes text, uint32_t at)
{
    uint32_t end = at + 1, limit = MIN(text.size, at + PIECE_LIMIT);
    uint8_t first = text.data[at];
    if (is_in_name(first)) {
        while (end < limit && is_in_name(text.data[end]))
            end++;
        return end;
    }
    bool is_quote = (first == '"' || first == '\'') && !(at && is_in_name(text.data[at - 1]));
    for (int depth = depth_change(first); (is_quote || depth > 0) && end < limit; end++)
        if (is_quote ? text.data[end] == first : !(depth += depth_change(text.data[end])))
            return end + 1;
    return 0;
}

/* The first from there on, or the word that holds that offset. It may be empty. */
static struct bytes term_from(struct bytes text, uint32_t at, bool is_word)
{
    for (int left = PIECE_LIMIT; left && at && at < text.size; left--, at--)
        if (!is_in_name(text.data[at]) || !is_in_name(text.data[at - 1]))
            break;
    for (uint32_t end, limit = MIN(text.size, at + PIECE_LIMIT); at < limit; at++)
        if ((!is_word || is_in_name(text.data[at])) && (end = term_end(text, at)))
            return (struct bytes){text.data + at, end - at};
    return (struct bytes){text.data + at, 0};
}

static struct bytes own_text(const struct mutation *m)
{
    return (struct bytes){m->data, m->size};
}

static struct bytes any_text(struct mutation *m)
{
    return m->donor.size && below(m, 4) ? m->donor : own_text(m);
}

static uint32_t end_in(struct bytes text, struct bytes part)
{
    return part.data + part.size - text.data;
}

/* It stays within its brackets. */
static struct bytes phrase_after(struct mutation *m, struct bytes text, struct bytes term)
{
    uint32_t start = end_in(text, term), end = start, wanted = 1 + below(m, 1 + below(m, 6));
    for (uint32_t at = start; wanted && at < MIN(text.size, start + PIECE_LIMIT);) {
        uint32_t next = term_end(text, at);
        if (!next && depth_change(text.data[at]))
            break;
        at = next ?: at + 1, end = next ?: end, wanted -= next != 0;
    }
    return (struct bytes){term.data + term.size, end - start};
}

/* With the terms that it is joined to, as in a.b(c). */
static struct bytes with_joined(struct bytes text, struct bytes term)
{
    for (uint32_t at, next; (at = end_in(text, term)) + 1 < text.size && term.size < PIECE_LIMIT &&
                            (next = term_end(text, at + (text.data[at] == '.')));)
        term.size += next - at;
    return term;
}

static void replace(struct mutation *m, struct bytes old, struct bytes new)
{
    uint8_t piece[2 * PIECE_LIMIT];
    uint32_t at = old.data - m->data, size = MIN(new.size, sizeof piece);
    memcpy(piece, new.data, size);
    if (resize(m, at, old.size, size))
        memcpy(m->data + at, piece, size);
}

static struct bytes own_term(struct mutation *m, bool is_word)
{
    return term_from(own_text(m), place_below(m, m->size), is_word);
}

static struct bytes after(struct bytes part)
{
    return (struct bytes){part.data + part.size, 0};
}

/* Of another input, or of the dictionary. */
static struct bytes any_word(struct mutation *m)
{
    struct bytes text = plan->token_count && below(m, 4) ? any_token(m) : any_text(m);
    return term_from(text, below(m, text.size), true);
}

void syntax_swap_word(struct mutation *m)
{
    struct bytes word = any_word(m);
    if (word.size)
        replace(m, own_term(m, true), word);
}

void syntax_swap_term(struct mutation *m)
{
    struct bytes text = any_text(m), old = own_term(m, false);
    struct bytes new = term_from(text, below(m, text.size), false);
    replace(m, below(m, 2) ? old : with_joined(own_text(m), old),
            below(m, 4) ? with_joined(text, new) : new);
}

void syntax_add_phrase(struct mutation *m)
{
    struct bytes text = any_text(m);
    struct bytes phrase = phrase_after(m, text, term_from(text, below(m, text.size), false));
    replace(m, after(own_term(m, false)), phrase);
}

void syntax_delete_phrase(struct mutation *m)
{
    struct bytes phrase = phrase_after(m, own_text(m), own_term(m, false));
    replace(m, phrase, after(phrase));
}

/* Joined on as languages do it. The @ stands for the word, and the # for the term that is there. */
void syntax_add_word(struct mutation *m)
{
    static const char *const forms[] = {"# @",  "# @", "@ #",   "#.@", "#.@()", "#.@(#)",
                                        "@(#)", "#,@", "#=@",   "@=#", "# @ #", "#(@)",
                                        "#,#",  "[#]", "\"@\"", "@()"};
    uint8_t piece[6 * PIECE_LIMIT], *end = piece;
    struct bytes word = any_word(m), old = own_term(m, false);
    for (const char *c = forms[below(m, COUNT(forms))]; *c; c++) {
        struct bytes part = *c == '@' ? word : *c == '#' ? old : (struct bytes){(uint8_t *)c, 1};
        end = (uint8_t *)memcpy(end, part.data, part.size) + part.size;
    }
    replace(m, old, (struct bytes){piece, end - piece});
}

/* From an offset up to that character outside any brackets. */
static struct bytes up_to(struct bytes text, uint32_t start, uint8_t last)
{
    int depth = 0;
    for (uint32_t at = start; at < MIN(text.size, start + PIECE_LIMIT) && depth >= 0; at++) {
        if (text.data[at] == last && !depth)
            return (struct bytes){text.data + start, at - start};
        depth += depth_change(text.data[at]);
    }
    return (struct bytes){NULL, 0};
}

static uint32_t next_mark(struct bytes text, uint32_t at, uint32_t skipped)
{
    for (uint32_t limit = MIN(text.size - 1, at + PIECE_LIMIT); at < limit; at++)
        if (!is_in_name(text.data[at]) && text.data[at] != ' ' && !skipped--)
            break;
    return at;
}

/* What lies between two marks of punctuation gives way to what lies between the same two elsewhere,
 * or gets that put before it. */
void syntax_swap_between(struct mutation *m)
{
    struct bytes own = own_text(m), text = any_text(m), new = {0};
    uint32_t first = next_mark(own, place_below(m, m->size), 0), at = below(m, text.size);
    uint8_t last = own.data[next_mark(own, MIN(first + 1, own.size - 1), below(m, 4))];
    struct bytes old = up_to(own, first + 1, last);
    for (uint32_t left = MIN(text.size, PIECE_LIMIT), tries = BETWEEN_TRIES;
         old.data && !new.data && tries && left--;) {
        if (text.data[at++] == own.data[first])
            new = up_to(text, at, last), tries--;
        at = at < text.size ? at : 0;
    }
    if (new.data && below(m, 2))
        replace(m, old, new);
    else if (new.data)
        replace(m, (struct bytes){old.data - 1, 0},
                (struct bytes){new.data - 1, new.size + 1 + (last != own.data[first])});
}
