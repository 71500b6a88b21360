/* Sharing time among anchors, and the processes that walk to them. */
#include "fuzz/rounds.h"

#include <sys/wait.h>

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/batch.h"
#include "replay/replay.h"

#define YIELD_SCALE 256

static struct site *next_site; /* the walker's */
static uint64_t walk_started;

static uint64_t weight_of(const struct site *site)
{
    uint64_t weight = site->anchor->weight * (YIELD_SCALE + (YIELD_BOOST - 1UL) * site->yield);
    bool is_fruitless = site->inconclusive * INCONCLUSIVE_ODDS > site->runs;
    return site->is_broken ? 0 : is_fruitless ? weight / INCONCLUSIVE_PENALTY : weight;
}

static int64_t shortest_batch(const struct site *site)
{
    return MAX(SHORTEST_BATCH, MIN(BATCH_TO_WARM_UP_RATIO * site->warm_up, 2 * LONGEST_ROUND));
}

/* A site borrows the rest of its batch. If each saved up for all of it, the many anchors of a long
 * conversation would wait for minutes and then fall due together. */
static bool has_saved_enough(const struct site *site)
{
    return site->credit > shortest_batch(site) * site->thrift / THRIFT_SCALE;
}

static bool share_out(uint64_t time)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < lane->site_count; i++)
        total += weight_of(&lane->sites[i]);
    for (uint32_t i = 0; i < lane->site_count && total; i++)
        lane->sites[i].credit +=
            (time / MICROSECOND * weight_of(&lane->sites[i]) / total + 1) * MICROSECOND;
    return total;
}

/* The first site from this one on, of the same process, that has a batch coming. */
static struct site *first_due(struct site *site, const struct world *world)
{
    for (; site < lane->sites + lane->site_count && site->world == world; site++)
        if (!site->is_broken && (has_saved_enough(site) || site_has_imports(site)))
            return site;
    return NULL;
}

/* A worker that a run has wrecked is thrown away, and is no reason to stop. */
static void deliver_as_warning(enum report_kind kind, struct bytes text)
{
    (void)kind;
    struct report report = {.kind = REPORT_WARNING, .size = text.size};
    report_write(&report, sizeof report);
    report_write(text.data, text.size);
}

static int wait_for(long pid)
{
    int status = 0;
    sys(wait4, pid, &status, 0, NULL);
    return status;
}

static bool was_killed(int status)
{
    return WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
}

static void run_worker(struct site *site, uint64_t deadline)
{
    uint64_t execs = lane->progress->execs;
    long pid = lane_fork();
    if (!pid) {
        report_redirect(deliver_as_warning);
        batch_run(site, deadline);
    }
    int status = wait_for(pid);
    if (status) {
        lane->progress->lost_workers++;
        lane->progress->execs = MAX(lane->progress->execs, execs + 1);
        lane->nominal_time += SHORTEST_BATCH;
        lane->descent.is_on = false;
    }
    site->is_broken |= !site->has_baseline && !was_killed(status);
}

static void run_workers(struct site *site)
{
    uint64_t start = lane_now();
    uint64_t deadline =
        start + (has_saved_enough(site) ? MAX(site->credit, shortest_batch(site)) : 0);
    site->runs = site->finds = site->inconclusive = 0;
    batch_plan_descent(site);
    while (lane->descent.is_on && !lane_is_over() && lane_now() < start + shortest_batch(site))
        run_worker(site, start + shortest_batch(site));
    lane->descent.is_on = false;
    while (!site->is_broken && !lane_is_over() &&
           (site_has_imports(site) || site->find.patch.count || lane_now() < deadline))
        run_worker(site, deadline);
    site->credit -= lane_now() - start;
    site->yield = (site->yield * 3 + (site->finds ? YIELD_SCALE : 0)) / 4;
}

static void on_anchor(void)
{
    lane->walk_time += lane_now() - walk_started;
    run_workers(next_site);
    walk_started = lane_now();
    next_site = first_due(next_site + 1, replay.target);
    if (!next_site || lane_is_over())
        sys_exit(0);
    replay.stop = next_site->anchor->event;
}

static void on_early_end(struct outcome outcome)
{
    (void)outcome;
    fail("the replay ended before event %u, where an input is to be mutated", replay.stop);
}

static void walk(struct site *first)
{
    walk_started = lane_now();
    long pid = lane_fork();
    if (!pid) {
        next_site = first;
        replay = (struct replay){.target = first->world,
                                 .stop = first->anchor->event,
                                 .on_stop = on_anchor,
                                 .on_end = on_early_end};
        replay_run();
    }
    int status = wait_for(pid);
    if (status && !was_killed(status))
        sys_exit(STATUS_FAILURE);
    lane->progress->lost_workers += status != 0;
}

static void run_round(void)
{
    lane->walk_time = 0;
    for (uint32_t i = 0, site = 0; i < plan->world_count; site += plan->worlds[i++].anchor_count) {
        struct site *first = first_due(&lane->sites[site], &plan->worlds[i]);
        if (first && !lane_is_over())
            walk(first);
    }
}

void rounds_run(void)
{
    lane->start = lane_now();
    if (plan->only_imports)
        run_round();
    while (!lane_is_over() && !plan->only_imports) {
        uint64_t round = (lane_now() - lane->start) / ROUND_SHARE_OF_AGE;
        round = MAX(MIN(round, LONGEST_ROUND), SHORTEST_ROUND);
        if (!share_out(MAX(round, ROUND_TO_WALK_RATIO * lane->walk_time)))
            fail("no input can be fuzzed: each unchanged run fails once the model answers it");
        run_round();
    }
    sys_exit(0);
}
