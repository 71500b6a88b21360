/* A set of the hashes of words, endings and changes of state, shared by all jobs. */
#include "fuzz/feedback/outputs.h"

#include "base/arena.h"
#include "base/bytes.h"

#define SLOTS (1UL << 20)
#define SHORTEST_WORD 3
#define SEARCH_LIMIT 4

static bool *seen;

void outputs_start(void)
{
    seen = arena_shared(SLOTS);
}

static uint8_t folded(uint8_t c)
{
    return c | ' ';
}

/* Moves past the next word and returns its slot, or NULL at the end. */
static bool *next_word(const struct run *run, uint32_t *at)
{
    for (uint32_t end = *at; end < run->output_size; end++) {
        uint32_t start = end, hash = 0;
        while (end < run->output_size && is_letter(run->output[end]))
            hash = hash * 33 + run->output[end++];
        /* A word that ends where a write was cut off may be incomplete, so it is skipped. */
        if (end - start >= SHORTEST_WORD && end < run->output_size &&
            run->output[end] != OUTPUT_CUT) {
            *at = end;
            return &seen[hash_step(0, hash) % SLOTS];
        }
    }
    return NULL;
}

/* Whether a word echoes the input. Only its end is matched, since escapes like \n add letters. */
static bool is_echo(const uint8_t *word_end, struct patch patch)
{
    const uint8_t *end = word_end - SHORTEST_WORD;
    for (const struct change *input = patch.changes; input < patch.changes + patch.count; input++)
        for (const uint8_t *at = input->data; at + SHORTEST_WORD <= input->data + input->size; at++)
            if (folded(at[0]) == folded(end[0]) && folded(at[1]) == folded(end[1]) &&
                folded(at[2]) == folded(end[2]))
                return true;
    return false;
}

static bool *slot_of_end(const struct run *run)
{
    return &seen[hash_step(run->outcome.kind + 1, run->outcome.code << 8) % SLOTS];
}

static bool *slot_of_transition(const struct run *run, uint32_t i)
{
    return &seen[hash_step(hash_step(1, i ? run->states[i - 1] : 0), run->states[i]) % SLOTS];
}

bool outputs_are_new(const struct run *run, struct patch patch)
{
    uint32_t at = 0, searches = 0;
    for (bool *slot; (slot = next_word(run, &at));)
        if (!*slot && searches++ < SEARCH_LIMIT && !is_echo(run->output + at, patch))
            return true;
    for (uint32_t i = 0; i < run->state_count; i++)
        if (!*slot_of_transition(run, i))
            return true;
    return !*slot_of_end(run);
}

void outputs_keep(const struct run *run)
{
    uint32_t at = 0;
    for (bool *slot; (slot = next_word(run, &at));)
        *slot = true;
    for (uint32_t i = 0; i < run->state_count; i++)
        *slot_of_transition(run, i) = true;
    *slot_of_end(run) = true;
}
