/* Sharing time among anchors, and the processes that walk to them. */
#include "fuzz/campaign.h"

#include <sys/prctl.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/batch.h"
#include "fuzz/candidate.h"
#include "fuzz/coverage.h"
#include "fuzz/findings.h"
#include "fuzz/hints.h"
#include "replay/replay.h"

#define YIELD_SCALE 256

static struct campaign *campaign;
static struct site *next_site; /* the walker's */
static uint64_t walk_started;

static void gather_sites(void)
{
    size_t site_count = 0, message_count = 0;
    for (uint32_t i = 0; i < plan->world_count; i++) {
        site_count += plan->worlds[i].anchor_count;
        message_count = plan->worlds[i].first_message + plan->worlds[i].message_count;
    }
    campaign = arena_shared(sizeof *campaign + site_count * sizeof *campaign->sites);
    campaign->progress = arena_file(sizeof(struct progress) + message_count * sizeof(struct effort),
                                    plan->progress_fd, 0);
    sys(close, plan->progress_fd);
    campaign->random.state = plan->seed;
    for (const struct world *world = plan->worlds; world < plan->worlds + plan->world_count;
         world++)
        for (uint32_t i = 0; i < world->anchor_count; i++)
            campaign->sites[campaign->site_count++] = (struct site){
                .world = world,
                .anchor = &world->anchors[i],
                .efforts = (struct effort *)(campaign->progress + 1) + world->first_message,
                /* Spread out, so that anchors with small shares do not all fall due together. */
                .credit = random_below(&campaign->random, SHORTEST_BATCH),
            };
}

static uint64_t weight_of(const struct site *site)
{
    uint64_t weight = site->anchor->weight * (YIELD_SCALE + (YIELD_BOOST - 1UL) * site->yield);
    bool is_fruitless = site->inconclusive * 8UL > site->runs * 7UL;
    return site->is_broken ? 0 : is_fruitless ? weight / INCONCLUSIVE_PENALTY : weight;
}

static int64_t shortest_batch(const struct site *site)
{
    return MAX(SHORTEST_BATCH, MIN(BATCH_TO_WARM_UP_RATIO * site->warm_up, 2 * LONGEST_ROUND));
}

static bool share_out(uint64_t time)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < campaign->site_count; i++)
        total += weight_of(&campaign->sites[i]);
    for (uint32_t i = 0; i < campaign->site_count && total; i++)
        campaign->sites[i].credit +=
            (time / MICROSECOND * weight_of(&campaign->sites[i]) / total + 1) * MICROSECOND;
    return total;
}

static bool has_earlier_queue(const struct site *site)
{
    for (uint32_t i = site->imported; i < plan->queue_count; i++)
        if (&plan->worlds[plan->queue[i].world] == site->world &&
            plan->queue[i].anchor == site->anchor->event)
            return true;
    return false;
}

/* The first site from this one on, of the same process, that has a batch coming. */
static struct site *first_due(struct site *site, const struct world *world)
{
    for (; site < campaign->sites + campaign->site_count && site->world == world; site++)
        if (!site->is_broken && (site->credit >= shortest_batch(site) || has_earlier_queue(site)))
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

static void run_workers(struct site *site)
{
    uint64_t start = campaign_now(campaign), deadline = start + MAX(site->credit, 0);
    site->runs = site->finds = site->inconclusive = 0;
    do {
        uint64_t execs = campaign->progress->execs;
        long pid = replay_fork(true);
        if (!pid) {
            report_redirect(deliver_as_warning);
            batch_run(campaign, site, deadline);
        }
        if (wait_for(pid)) {
            campaign->progress->lost_workers++;
            campaign->progress->execs = MAX(campaign->progress->execs, execs + 1);
        }
        site->is_broken |= !site->queue.count;
    } while (!site->is_broken && !campaign_is_over(campaign) &&
             (campaign_now(campaign) < deadline || site->turn.parent || has_earlier_queue(site)));
    site->credit -= MIN(campaign_now(campaign) - start, (uint64_t)site->credit + LONGEST_ROUND);
    site->yield = (site->yield * 3 + (site->finds ? YIELD_SCALE : 0)) / 4;
}

static void on_anchor(void)
{
    campaign->walk_time += campaign_now(campaign) - walk_started;
    run_workers(next_site);
    walk_started = campaign_now(campaign);
    next_site = first_due(next_site + 1, replay.target);
    if (!next_site || campaign_is_over(campaign))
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
    walk_started = campaign_now(campaign);
    long pid = replay_fork(true);
    if (!pid) {
        next_site = first;
        replay = (struct replay){first->world, first->anchor->event, on_anchor, on_early_end, NULL};
        replay_run();
    }
    if (wait_for(pid))
        sys_exit(STATUS_FAILURE);
}

void campaign_run(int plan_fd)
{
    sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    gather_sites();
    coverage_start();
    queue_start();
    candidate_start();
    findings_start();
    hints_start();
    run_start();
    replay_prepare(plan_fd);
    campaign->start = campaign_now(campaign);
    while (!campaign_is_over(campaign)) {
        uint64_t round = (campaign_now(campaign) - campaign->start) / ROUND_SHARE_OF_AGE;
        round = MAX(MIN(round, LONGEST_ROUND), SHORTEST_ROUND);
        if (!share_out(MAX(round, ROUND_TO_WALK_RATIO * campaign->walk_time)))
            fail("no input can be fuzzed: each unchanged run fails once the model answers it");
        campaign->walk_time = 0;
        for (uint32_t i = 0, site = 0; i < plan->world_count;
             site += plan->worlds[i++].anchor_count) {
            struct site *first = first_due(&campaign->sites[site], &plan->worlds[i]);
            if (first && !campaign_is_over(campaign))
                walk(first);
        }
    }
    sys_exit(0);
}
