/* As in PCT, a schedule is a few change points, at each of which the running thread drops below all
 * others. They are drawn from the places that matter, not from all steps of the run. */
#include "fuzz/mutators/switches.h"

#include "model/sched/switch_text.h"

#define TRIES 8

static const struct change_point *any_point(struct mutation *m, const struct change_points *points)
{
    static const uint8_t shares[CHANGE_POINT_KINDS] = CHANGE_POINT_SHARES;
    uint32_t total = 0, chosen = 0;
    for (uint32_t kind = 0; kind < CHANGE_POINT_KINDS; kind++)
        if (points->starts[kind + 1] > points->starts[kind] &&
            below(m, total += shares[kind]) < shares[kind])
            chosen = kind;
    uint32_t start = points->starts[chosen];
    return &points->list[start + below(m, points->starts[chosen + 1] - start)];
}

/* Each hit before the last costs two traps, so late ones are rare. */
static uint32_t any_hit(struct mutation *m, const struct change_point *point)
{
    uint32_t most = point->has_more_hits && !below(m, 4) ? LATEST_HIT : point->hits;
    if (point->shared_hit_count && below(m, 2))
        most = point->shared_hits[below(m, MIN(point->shared_hit_count, SHARED_HIT_LIMIT))];
    else if (below(m, 8))
        most = 1 + below(m, MIN(most, 2U << below(m, 12)));
    bool is_cheap = !point->binary || below(m, most) < CHEAP_HITS;
    return is_cheap ? most : 1 + below(m, CHEAP_HITS);
}

static uint32_t any_signal(struct mutation *m, uint64_t set)
{
    uint32_t chosen = 0;
    for (uint32_t seen = 0; set; set &= set - 1)
        chosen = below(m, ++seen) ? chosen : __builtin_ctzl(set) + 1U;
    return chosen;
}

/* Long enough for the other threads to get through some of their sleeps, or through all. */
static uint32_t any_delay(struct mutation *m, const struct change_points *points)
{
    uint32_t most = MIN(points->duration + MILLISECOND, LONGEST_DELAY) / MICROSECOND;
    return below(m, 2) ? 0 : below(m, 2) ? most : 1 + below(m, most >> below(m, 12));
}

/* The schedule that is being made. */
struct draft {
    struct mutation *m;
    const struct world *world;
    const struct change_points *points;
    struct thread_switch switches[SWITCH_LIMIT];
    uint32_t count;
    uint32_t thread; /* the one that the latest switch is meant to let run, or 0 */
};

static void add_switch(struct draft *draft, const struct change_point *point, uint32_t hit)
{
    struct mutation *m = draft->m;
    struct thread_switch *new = &draft->switches[draft->count++];
    *new = (struct thread_switch){point->binary, point->address, point->thread, .hit = hit};
    bool is_alone = draft->points->thread_count < 2;
    if (draft->world->movable_signals &&
        (is_alone || below(m, 4) < 1U + 2 * point->is_shared_with_handler)) {
        new->signal = any_signal(m, draft->world->movable_signals);
        draft->thread = 0;
        return;
    }
    uint32_t way = below(m, 4);
    new->to = way < 2    ? point->other_thread
              : way == 2 ? 1 + below(m, draft->points->thread_count)
                         : 0;
    new->to = new->to == new->thread ? 0 : new->to;
    new->delay = any_delay(m, draft->points);
    new->split = point->can_split && below(m, 2);
    draft->thread = below(m, 4) ? new->to ?: point->other_thread : 0;
}

static const struct change_point *point_in(struct draft *draft, uint32_t thread)
{
    const struct change_point *point = any_point(draft->m, draft->points);
    for (int i = 0; i < TRIES && thread && point->thread != thread; i++)
        point = any_point(draft->m, draft->points);
    return point;
}

/* Two threads take turns, each for one or two of its accesses to what they share. */
static void add_alternation(struct draft *draft)
{
    const struct change_points *points = draft->points;
    const struct change_point *end = points->list + points->starts[CHANGE_POINT_SHARED + 1];
    const struct change_point *pair[2] = {point_in(draft, 0)};
    pair[1] = point_in(draft, pair[0]->other_thread);
    uint32_t threads[] = {pair[0]->thread, pair[1]->thread};
    uint32_t hits[] = {any_hit(draft->m, pair[0]), any_hit(draft->m, pair[1])};
    for (uint32_t turn = 0, left = 2 + below(draft->m, MOST_SWITCHES - 1);
         left-- && pair[turn] < end && pair[turn]->thread == threads[turn]; turn ^= 1) {
        const struct change_point *point = pair[turn];
        draft->switches[draft->count++] = (struct thread_switch){
            point->binary, point->address,       point->thread,
            hits[turn],    .to = threads[!turn], .delay = any_delay(draft->m, points)};
        pair[turn] += 1 + !below(draft->m, 4);
    }
}

/* Threads that run the same code may all have to be at one place, as the dining philosophers do. */
static void add_in_all_threads(struct draft *draft)
{
    const struct change_point *point = point_in(draft, 0);
    struct thread_switch one = {point->binary, point->address, .hit = any_hit(draft->m, point),
                                .delay = any_delay(draft->m, draft->points)};
    while (draft->count < MIN(draft->points->thread_count, SWITCH_LIMIT))
        one.thread++, draft->switches[draft->count++] = one;
}

/* Drops some of the parent's switches, and moves some by a hit. */
static uint32_t inherit(struct mutation *m, struct thread_switch *switches)
{
    uint32_t count = below(m, 4) ? switch_text_read((struct bytes){m->data, m->size}, switches) : 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!below(m, 8))
            switches[i].hit += switches[i].hit > 1 && below(m, 2) ? -1 : 1;
        if (below(m, 4) && kept < MOST_SWITCHES - 1)
            switches[kept++] = switches[i];
    }
    return kept;
}

static void add_change_points(struct draft *draft)
{
    draft->count = inherit(draft->m, draft->switches);
    for (bool goes_on = draft->points; goes_on && draft->count < MOST_SWITCHES;
         goes_on = below(draft->m, 2)) {
        const struct change_point *point = point_in(draft, draft->thread);
        add_switch(draft, point, any_hit(draft->m, point));
    }
}

void switches_mutate(struct mutation *m, const struct world *world,
                     const struct change_points *points)
{
    struct draft draft = {m, world, points, .count = 0};
    uint32_t threads = points ? points->thread_count : 0;
    if (threads > 2 && !below(m, ALL_THREADS_ODDS))
        add_in_all_threads(&draft);
    else if (threads > 1 && !below(m, ALTERNATION_ODDS))
        add_alternation(&draft);
    if (!draft.count)
        add_change_points(&draft);
    m->size = 0;
    for (uint32_t i = 0; i < draft.count; i++) {
        struct text line;
        line.size = 0;
        switch_text_add(&line, &draft.switches[i]);
        memcpy(m->data + m->size, line.data, line.size);
        m->size += line.size;
    }
}
