/* A call becomes an exit point once many new corpus entries in a row have made it, and then read no
 * input and took no new edge. */
#include "fuzz/executor/exits.h"

#include "base/arena.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/tuning.h"
#include "model/kernel.h"

#define SLOTS 8192
#define WATCHED_LIMIT 256
#define SMALL_ARGUMENT 1024

struct slot {
    uint64_t key;
    uint32_t streak;
    uint32_t listed_in; /* the latest watched run that has made this call */
};

static struct {
    struct slot slots[SLOTS];
    uint32_t count, run;
    /* The calls since the last sign that the run depends on its input. */
    uint32_t pending[SLOTS], pending_count;
    /* The new edges that the watched run has yet to take. */
    const volatile uint8_t *edges[WATCHED_LIMIT];
    uint32_t edge_count;
    bool has_too_many_edges;
} *exits;

void exits_start(void)
{
    exits = arena_shared(sizeof *exits);
}

bool exits_exist(void)
{
    return exits->count;
}

/* The stack pointer stands for the chain of callers, and a small first argument for a descriptor.
 */
static uint64_t key_of(const struct call *call)
{
    uint64_t key = hash_step(hash_step((uint64_t)kernel.world, call->number), current->context.rsp);
    return hash_step(hash_step(key, current->context.rip), MIN(call->args[0], SMALL_ARGUMENT));
}

bool exits_include(const struct call *call)
{
    uint64_t key = key_of(call);
    const struct slot *slot = &exits->slots[key % SLOTS];
    return slot->key == key && slot->streak >= EXIT_POINT_STREAK;
}

static void set_streak(struct slot *slot, uint32_t streak)
{
    exits->count += (streak >= EXIT_POINT_STREAK) - (slot->streak >= EXIT_POINT_STREAK);
    slot->streak = streak;
}

static void watch_edge(const uint8_t *counter)
{
    if (counter && exits->edge_count < WATCHED_LIMIT)
        exits->edges[exits->edge_count++] = counter;
    else
        exits->has_too_many_edges = true;
}

void exits_prepare_watching(void)
{
    exits_rule_out();
    exits->run++;
    exits->edge_count = exits->has_too_many_edges = 0;
    coverage_visit_new_counters(watch_edge);
}

static void settle_pending(bool have_passed)
{
    while (exits->pending_count) {
        struct slot *slot = &exits->slots[exits->pending[--exits->pending_count]];
        set_streak(slot, have_passed ? slot->streak + 1 : 0);
    }
}

void exits_rule_out(void)
{
    settle_pending(false);
}

static void look_for_new_edges(void)
{
    for (uint32_t i = exits->edge_count; i--;) {
        if (*exits->edges[i]) {
            exits->edges[i] = exits->edges[--exits->edge_count];
            exits_rule_out();
        }
    }
}

/* A run would end at the first such call, so later ones say nothing more. */
void exits_watch_call(const struct call *call)
{
    uint64_t key = key_of(call);
    struct slot *slot = &exits->slots[key % SLOTS];
    look_for_new_edges();
    if (slot->listed_in == exits->run)
        return;
    if (slot->key != key)
        set_streak(slot, 0);
    slot->key = key;
    slot->listed_in = exits->run;
    exits->pending[exits->pending_count++] = key % SLOTS;
}

void exits_leave_counters(void)
{
    look_for_new_edges();
    exits->has_too_many_edges |= exits->edge_count;
    exits->edge_count = 0;
}

void exits_finish_watching(void)
{
    look_for_new_edges();
    settle_pending(!exits->has_too_many_edges);
}
