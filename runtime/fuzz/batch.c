/* The fuzz loop: mutate, run, judge. */
#include "fuzz/batch.h"

#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/candidate.h"
#include "fuzz/judge.h"
#include "replay/watchdog.h"

/* Between two looks at the clock, which is a real syscall. */
#define RUNS_PER_LOOK 32

/* The walker forks another worker, which carries on. */
static void leave_if_spent(void)
{
    if (!run_is_possible())
        sys_exit(0);
}

static void settle_find(struct site *site)
{
    for (leave_if_spent(); site->find.patch.count; leave_if_spent())
        judge_simplify(site);
}

/* The unchanged run is the first entry, and sets the timeout. */
static void run_baseline(struct site *site)
{
    struct patch nothing = {.anchor = site->anchor->event, .world = site->world - plan->worlds};
    uint64_t start = sys_now();
    const struct run *result = run_once(nothing, BASELINE_TIMEOUT);
    uint64_t duration = sys_now() - start;
    site_learn_warm_up(site, plan->repeatable ? 0 : duration);
    site->timeout = plan->timeout_ms ? plan->timeout_ms * MILLISECOND
                                     : MAX(TIMEOUT_FACTOR * duration, SHORTEST_TIMEOUT);
    site->has_baseline = judge_baseline(site, nothing, result);
    if (!site->has_baseline)
        sys_exit(0);
}

static void run_imports(struct site *site)
{
    while (site_has_imports(site) && !lane_is_over()) {
        leave_if_spent();
        uint32_t index = __atomic_fetch_add(&site->queue->next_import, 1, __ATOMIC_RELAXED);
        if (index < site->queue->imports_end && plan->queue[index].count <= CHANGE_LIMIT)
            judge_import(site, plan->queue[index],
                         run_once(plan->queue[index], plan->timeout_ms
                                                          ? site->timeout
                                                          : IMPORT_PATIENCE * site->timeout));
    }
}

/* A new entry has its comparisons watched as soon as there is time for it. */
static void watch_if_due(struct site *site, struct entry *entry)
{
    uint64_t start = lane_now();
    bool is_due =
        !entry->patch.count || lane->watching_time * WATCHING_SHARE <= start - lane->start;
    if (entry->was_watched || !queue_favours(entry) || !is_due || !plan->counter_count ||
        !(site->hints = site->hints ?: queue_allocate(sizeof *site->hints)))
        return;
    entry->was_watched = true;
    hints_gather(site->hints, site->world, site->anchor, entry, site->timeout);
    lane->watching_time += plan->repeatable ? NOMINAL_WATCHED_RUN : sys_now() - start;
}

/* An entry of a later anchor cannot change this one's messages, except when it is run from here. */
static struct site *lender_for(struct site *site)
{
    struct site *end = site + 1;
    if (!random_one_in(&lane->random, BORROWING_ODDS))
        return site;
    while (end < lane->sites + lane->site_count && end->world == site->world)
        end++;
    for (int i = 0; i < BORROWING_TRIES; i++) {
        struct site *later = site + random_below(&lane->random, end - site);
        if (later > site && later->queue->newest && later->queue->newest->patch.count)
            return later;
    }
    return site;
}

static void begin_turn(struct site *site)
{
    struct site *lender = lender_for(site);
    struct entry *parent = queue_choose(lender->queue, &lender->scanned, &lane->random);
    site->turn = (struct turn){parent, queue_any(site->queue, site->scanned, &lane->random), 0,
                               RUNS_PER_TURN};
    if (lender == site)
        watch_if_due(site, parent);
}

static void try_hint(struct site *site, const struct breeder *breeder)
{
    struct candidate candidate;
    const struct hint *hint = hints_take(site->hints);
    if (!candidate_from_hint(&candidate, breeder, hint))
        return;
    const struct run *result = run_once(candidate.patch, site->timeout);
    if (result->outcome.kind == OUTCOME_TIMEOUT)
        hints_give_up(hint);
    judge(site, &candidate, result);
}

static void try_mutation(struct site *site, const struct breeder *breeder)
{
    struct candidate candidate;
    candidate_make(&candidate, breeder);
    judge(site, &candidate, run_once(candidate.patch, site->timeout));
}

/* The time, no more than a few runs or a tick of the watchdog old. */
static uint64_t glance(void)
{
    static uint64_t now, ticks, count;
    if (plan->repeatable || plan->fork_each_run || !(count++ % RUNS_PER_LOOK) ||
        ticks != watchdog_ticks())
        now = lane_now(), ticks = watchdog_ticks();
    return now;
}

static void take_turn(struct site *site, uint64_t deadline)
{
    struct turn *turn = &site->turn;
    struct breeder breeder = {site->world, site->anchor,  turn->parent,
                              turn->donor, &lane->random, false};
    for (uint64_t before = glance(), now; turn->parent && before < deadline && !lane_is_over();
         before = now) {
        settle_find(site);
        bool has_hint = site->hints && hints_are_left(site->hints);
        turn->runs_left -= !has_hint && turn->runs_left;
        (has_hint ? try_hint : try_mutation)(site, &breeder);
        now = glance();
        turn->time_used += has_hint ? 0 : now - before;
        if (!turn->runs_left || turn->time_used >= TURN_TIME) {
            turn->parent->time_spent += MAX(turn->time_used, MICROSECOND);
            turn->parent = NULL;
        }
    }
}

void batch_plan_descent(struct site *site)
{
    if (!site->has_baseline || site_has_imports(site) ||
        !random_one_in(&lane->random, DESCENT_ODDS))
        return;
    struct entry *entry = queue_choose(site->queue, &site->scanned, &lane->random);
    uint32_t message = entry->latest_message;
    if (entry->target_count && (entry->patch.count < 2 || random_one_in(&lane->random, 2)))
        message = entry->targets[random_below(&lane->random, entry->target_count)];
    lane->descent.is_on = entry->patch.count && run_can_stop_at(site->world, message) &&
                          site->world->messages[message].anchor > site->anchor->event;
    lane->descent.parent = (struct entry){.patch = entry->patch, .latest_message = message};
}

static NORETURN void descend(struct site *site, uint64_t deadline)
{
    struct descent *descent = &lane->descent;
    struct entry *parent = &descent->parent;
    descent->is_on = run_prepare_inside(parent->patch, parent->latest_message, site->timeout);
    if (descent->is_on && !parent->targets) {
        const struct run *result = run_once(parent->patch, site->timeout);
        parent->target_count = result->target_count;
        parent->targets = memcpy(descent->targets, result->targets, sizeof descent->targets);
    }
    struct breeder breeder = {site->world, site->anchor, parent, parent, &lane->random, true};
    while (descent->is_on && glance() < deadline && !lane_is_over() && run_is_possible())
        try_mutation(site, &breeder);
    sys_exit(0);
}

void batch_run(struct site *site, uint64_t deadline)
{
    run_enter(site->world, site->anchor);
    if (lane->descent.is_on)
        descend(site, deadline);
    run_prepare();
    if (!site->has_baseline)
        run_baseline(site);
    run_imports(site);
    for (settle_find(site); !lane_is_over() && glance() < deadline; settle_find(site)) {
        if (!site->turn.parent)
            begin_turn(site);
        take_turn(site, deadline);
    }
    sys_exit(0);
}
