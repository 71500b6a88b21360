/* Going through the tables, with a misspelt word before each real one. */
#include "fuzz/executor/vocabulary.h"

#include "base/arena.h"
#include "base/plan.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/feedback/feedback.h"
#include "fuzz/mutators/candidate.h"
#include "fuzz/mutators/custom.h"
#include "fuzz/mutators/keywords.h"

#define PLACE_LIMIT 16
#define SCANNED_BYTES 4096
/* The first steps are misspellings of the word that is there, and then comes that word itself. */
#define OWN_STEP 3

static struct history {
    uint16_t nominations; /* of the table that starts at this keyword */
    bool is_kept;
} *histories;

static struct sweep {
    const struct point *point;
    const struct entry *entry;
    uint32_t count, step;
    struct place {
        uint32_t message, at;
        const struct keyword *keyword;
    } places[PLACE_LIMIT]; /* the last is under way */
    bool is_recognised;
    uint8_t misspelt_edges[]; /* the highest bucket of hit counts that each has had */
} *sweep;

void vocabulary_start(void)
{
    histories = arena_shared((plan->keyword_count + 1) * sizeof *histories);
}

void vocabulary_start_job(void)
{
    sweep = arena_shared(sizeof *sweep + plan->counter_count + PAGE);
}

static void add_place(uint32_t message, uint32_t at, const struct keyword *keyword)
{
    for (uint32_t i = 0; i < sweep->count; i++)
        if (sweep->places[i].keyword->table == keyword->table)
            return;
    /* The word may not be one of this table here, so there are further tries, ever more rarely. */
    uint16_t *count = &histories[keyword->table].nominations;
    if (sweep->count < PLACE_LIMIT && *count < UINT16_MAX && is_power_of_two(++*count))
        sweep->places[sweep->count++] = (struct place){message, at, keyword};
}

void vocabulary_begin(const struct point *point, struct entry *entry)
{
    if (sweep->count || entry->has_vocabulary || !point->place->is_main || !plan->counter_count ||
        custom_offers(MUTATOR_IS_SOLE))
        return;
    entry->has_vocabulary = true;
    sweep->point = point, sweep->entry = entry, sweep->step = 0;
    const uint32_t *messages = entry->patch.count ? &entry->latest_message : point->place->messages;
    for (uint32_t i = entry->patch.count ? 1 : MIN(point->place->message_count, 4); i--;) {
        struct bytes text = patched_bytes(&entry->patch, messages[i]), word;
        for (uint32_t at = 0; at < MIN(text.size, SCANNED_BYTES); at += word.size + 1) {
            const uint32_t *first;
            word = (struct bytes){text.data + at, bytes_span(bytes_from(text, at), is_in_word)};
            for (uint32_t count = keywords_find(word, &first); count--;)
                add_place(messages[i], at, &plan->keywords[*first++]);
        }
    }
}

bool vocabulary_is_due(const struct point *point)
{
    return sweep->count && sweep->point == point;
}

static void note_misspelt(void *context, uint32_t edge, uint8_t bucket)
{
    (void)context;
    sweep->misspelt_edges[edge] = MAX(sweep->misspelt_edges[edge], bucket);
}

/* Once the table is known to be in use, a higher count will do: a word may share its code with
 * another that the input has already. */
static void note_word(void *context, uint32_t edge, uint8_t bucket)
{
    (void)context;
    uint8_t misspelt = sweep->misspelt_edges[edge];
    sweep->is_recognised |= !misspelt || (sweep->step > OWN_STEP + 1 && bucket > misspelt);
}

static void try_word(struct point *point, const struct place *place, const struct keyword *word,
                     bool is_misspelt)
{
    struct replacement replacement = {.message = place->message,
                                      .offset = place->at,
                                      .old_size = place->keyword->size,
                                      .size = word->size};
    struct candidate candidate;
    struct bytes text = patched_bytes(&sweep->entry->patch, place->message);
    memcpy(replacement.bytes, word == place->keyword ? text.data + place->at : word->data,
           word->size);
    /* The program may care about case, and a table may have lower case for all that. */
    bool is_upper = !(text.data[place->at] & ' ') && !(text.data[place->at + 1] & ' ');
    for (uint32_t i = 0; i < word->size && is_upper && *place->keyword->data & ' '; i++)
        replacement.bytes[i] &= is_letter(replacement.bytes[i]) ? ~' ' : ~0;
    for (uint32_t i = word->size / 2; i < word->size && is_misspelt; i++)
        replacement.bytes[i] = "qzxj"[random_below(&job->random, 4)];
    sweep->is_recognised = false;
    if (!candidate_from_replacement(&candidate, sweep->entry, &replacement, &job->random))
        return;
    const struct run *result = run_once(candidate.patch, point->timeout);
    coverage_visit(is_misspelt ? note_misspelt : note_word, NULL);
    candidate.is_wanted = sweep->is_recognised && word != place->keyword;
    histories[word - plan->keywords].is_kept |= sweep->is_recognised;
    feedback_evaluate(point, &candidate, result);
}

void vocabulary_try(struct point *point)
{
    struct place place = sweep->places[sweep->count - 1];
    const struct keyword *own = place.keyword;
    uint32_t step = sweep->step++, next = (step - OWN_STEP - 1) / 2;
    if (!step)
        memset(sweep->misspelt_edges, 0, plan->counter_count);
    if (step <= OWN_STEP)
        try_word(point, &place, own, step < OWN_STEP);
    else if (next < own->table_size && !histories[own->table + next].is_kept)
        try_word(point, &place, &plan->keywords[own->table + next], (step - OWN_STEP) % 2);
    if (step == OWN_STEP ? !sweep->is_recognised : step > OWN_STEP && next >= own->table_size)
        sweep->count--, sweep->step = 0;
}
