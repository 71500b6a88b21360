/* Counting uses and rewards, with the older ones fading. */
#include "fuzz/mutators/odds.h"

#include "base/arena.h"
#include "fuzz/tuning.h"

#define SLOTS 256
#define SCALE 64UL

static struct odds {
    uint32_t chosen, runs; /* a bit for each choice of this run; runs since the slots were filled */
    uint32_t count;
    uint8_t weights[CHOICE_LIMIT];
    uint64_t uses[CHOICE_LIMIT], rewards[CHOICE_LIMIT];
    uint8_t slots[SLOTS];
} *all;

void odds_start_job(void)
{
    all = arena_shared(2 * CHOICE_KINDS * sizeof *all);
}

void odds_add(enum choice_kind kind, bool is_text, uint8_t weight)
{
    struct odds *odds = &all[2 * kind + is_text];
    odds->weights[odds->count++] = weight;
    odds->runs = RUNS_PER_ODDS;
}

static void fill(struct odds *odds)
{
    uint32_t count = odds->count;
    uint64_t uses = 1, rewards = 0, total = 0, ends[CHOICE_LIMIT];
    for (uint32_t i = 0; i < count; i++)
        uses += odds->uses[i], rewards += odds->rewards[i];
    for (uint32_t i = 0; i < count; i++) {
        uint64_t expected = odds->uses[i] * rewards / uses, start = CHOICE_HEAD_START * SCALE;
        uint64_t ratio = SCALE * (odds->rewards[i] + start) / (expected + start);
        ratio = MIN(MAX(ratio * ratio / SCALE, SCALE / CHOICE_SPREAD), SCALE * CHOICE_SPREAD);
        ends[i] = total += odds->weights[i] * ratio;
    }
    for (uint32_t i = 0; i < count && rewards > CHOICE_MEMORY * SCALE * count; i++)
        odds->uses[i] /= 2, odds->rewards[i] /= 2;
    for (uint32_t slot = 0, i = 0; slot < SLOTS; odds->slots[slot++] = i)
        while (ends[i] * SLOTS <= slot * total + total / 2)
            i++;
    odds->runs = 0;
}

uint32_t odds_choose(enum choice_kind kind, bool is_text, struct random *random)
{
    struct odds *odds = &all[2 * kind + is_text];
    if (odds->runs >= RUNS_PER_ODDS)
        fill(odds);
    uint32_t choice = odds->slots[random_below(random, SLOTS)];
    odds->chosen |= 1U << choice;
    return choice;
}

void odds_note_run(uint32_t reward)
{
    for (struct odds *odds = all; odds < all + 2 * CHOICE_KINDS; odds++)
        for (odds->runs += odds->chosen != 0; odds->chosen; odds->chosen &= odds->chosen - 1) {
            odds->uses[__builtin_ctz(odds->chosen)]++;
            odds->rewards[__builtin_ctz(odds->chosen)] += reward * SCALE;
        }
}
