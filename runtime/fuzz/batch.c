/* The fuzz loop: mutate, run, judge. */
#include "fuzz/batch.h"

#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/candidate.h"
#include "fuzz/coverage.h"
#include "fuzz/findings.h"
#include "fuzz/hints.h"
#include "replay/watchdog.h"

/* Between two looks at the clock, which is a real syscall. */
#define RUNS_PER_LOOK 32

uint64_t campaign_now(const struct campaign *campaign)
{
    return plan->repeatable ? campaign->progress->execs * NOMINAL_RUN : sys_now();
}

bool campaign_is_over(const struct campaign *campaign)
{
    const volatile struct progress *progress = campaign->progress;
    return progress->stop || (plan->max_execs && progress->execs >= plan->max_execs);
}

static bool ended_well(struct outcome outcome)
{
    return outcome.kind != OUTCOME_TIMEOUT && outcome.kind != OUTCOME_INCONCLUSIVE &&
           !outcome_is_fault(outcome);
}

static uint64_t run_hash(struct outcome outcome)
{
    /* Where a timeout falls is a matter of chance. */
    uint64_t edges = outcome.kind == OUTCOME_TIMEOUT ? 0 : coverage_hash(true);
    return hash_step(hash_step(hash_step(edges, outcome.kind), outcome.code), outcome.place);
}

/* The walker forks another worker, which carries on. */
static void leave_if_spent(void)
{
    if (!run_is_possible())
        sys_exit(0);
}

static void keep(struct campaign *campaign, struct site *site, struct patch patch,
                 uint32_t latest_message, const struct run *result)
{
    uint32_t new_edges = coverage_keep();
    campaign->progress->edges += new_edges;
    queue_add(&site->queue, patch, latest_message, result, new_edges || !patch.count);
}

static void measure_stability(struct campaign *campaign, struct site *site, struct patch patch,
                              struct outcome outcome)
{
    uint64_t first = run_hash(outcome);
    if (!run_is_possible())
        return;
    campaign->progress->unstable_repeats +=
        run_hash(run_once(patch, site->timeout)->outcome) != first;
    campaign->progress->repeats++;
}

static void judge(struct campaign *campaign, struct site *site, const struct candidate *candidate,
                  const struct run *result)
{
    struct progress *progress = campaign->progress;
    struct effort *effort = &site->efforts[candidate->mutated_message];
    struct outcome outcome = result->outcome;
    progress->execs++;
    effort->execs++;
    site->runs++;
    if (plan->repeatable)
        progress->digest = hash_step(progress->digest, run_hash(outcome));
    if (outcome.kind == OUTCOME_INCONCLUSIVE) {
        site->inconclusive++;
        progress->inconclusive[outcome.code % CALL_LIMIT]++;
    } else if (!ended_well(outcome)) {
        progress->timeouts += outcome.kind == OUTCOME_TIMEOUT;
        findings_consider(candidate->patch, outcome);
    } else if (coverage_is_new() && !plan->blackbox) {
        site->finds++;
        effort->finds++;
        keep(campaign, site, candidate->patch, candidate->mutated_message, result);
        findings_report(REPORT_QUEUE, candidate->patch, outcome);
        measure_stability(campaign, site, candidate->patch, outcome);
    } else if (progress->execs % REPEAT_ODDS == 1) {
        measure_stability(campaign, site, candidate->patch, outcome);
    }
}

/* The unchanged run is the first entry, and sets the timeout. */
static void run_baseline(struct campaign *campaign, struct site *site)
{
    struct patch nothing = {NULL, 0, site->anchor->event, site->world - plan->worlds};
    uint64_t start = sys_now();
    const struct run *result = run_once(nothing, BASELINE_TIMEOUT);
    uint64_t duration = sys_now() - start;
    site->warm_up = plan->repeatable ? 0 : duration;
    site->timeout = plan->timeout_ms ? plan->timeout_ms * MILLISECOND
                                     : MAX(TIMEOUT_FACTOR * duration, SHORTEST_TIMEOUT);
    if (ended_well(result->outcome) || result->outcome.kind == OUTCOME_INCONCLUSIVE) {
        keep(campaign, site, nothing, 0, result);
        return;
    }
    site->is_broken = true;
    findings_report(REPORT_BASELINE, nothing, result->outcome);
    sys_exit(0);
}

static void import_earlier_queue(struct campaign *campaign, struct site *site)
{
    while (site->imported < plan->queue_count && !campaign_is_over(campaign)) {
        struct patch patch = plan->queue[site->imported];
        leave_if_spent();
        site->imported++;
        if (&plan->worlds[patch.world] != site->world || patch.anchor != site->anchor->event ||
            patch.count > CHANGE_LIMIT)
            continue;
        const struct run *result = run_once(patch, site->timeout);
        if (ended_well(result->outcome))
            keep(campaign, site, patch, patch.changes[patch.count - 1].message, result);
    }
}

/* A new entry has its comparisons watched as soon as there is time for it. */
static void watch_if_due(struct campaign *campaign, struct site *site, struct entry *entry)
{
    uint64_t start = campaign_now(campaign);
    bool is_due =
        !entry->patch.count || campaign->watching_time * WATCHING_SHARE <= start - campaign->start;
    if (entry->was_watched || entry->time_price > 1 || !is_due || !plan->counter_count)
        return;
    entry->was_watched = true;
    hints_gather(site->world, entry, site->timeout);
    campaign->watching_time += plan->repeatable ? NOMINAL_WATCHED_RUN : sys_now() - start;
}

static void begin_turn(struct campaign *campaign, struct site *site)
{
    site->turn.parent = queue_choose(&site->queue, &campaign->random);
    site->turn.donor = queue_any(&site->queue, &campaign->random);
    site->turn.runs_left = RUNS_PER_TURN;
    watch_if_due(campaign, site, site->turn.parent);
    site->turn.start = campaign_now(campaign);
}

static void finish_turn(struct campaign *campaign, struct site *site)
{
    struct turn *turn = &site->turn;
    struct breeder breeder = {site->world, site->anchor, turn->parent, turn->donor,
                              &campaign->random};
    struct candidate candidate;
    while (hints_are_left() && !campaign_is_over(campaign)) {
        leave_if_spent();
        const struct hint *hint = hints_take();
        if (!candidate_from_hint(&candidate, &breeder, hint))
            continue;
        const struct run *result = run_once(candidate.patch, site->timeout);
        if (result->outcome.kind == OUTCOME_TIMEOUT)
            hints_give_up(hint);
        judge(campaign, site, &candidate, result);
    }
    bool looks_every_run = plan->repeatable || plan->fork_each_run;
    uint64_t now = campaign_now(campaign), ticks = watchdog_ticks();
    while (turn->runs_left && now - turn->start < TURN_TIME && !campaign_is_over(campaign)) {
        leave_if_spent();
        turn->runs_left--;
        candidate_make(&candidate, &breeder);
        judge(campaign, site, &candidate, run_once(candidate.patch, site->timeout));
        if (looks_every_run || turn->runs_left % RUNS_PER_LOOK == 0 || ticks != watchdog_ticks())
            now = campaign_now(campaign), ticks = watchdog_ticks();
    }
    turn->parent->time_spent += now - turn->start;
    turn->parent = NULL;
}

void batch_run(struct campaign *campaign, struct site *site, uint64_t deadline)
{
    run_prepare(site->world, site->anchor);
    if (!site->queue.count)
        run_baseline(campaign, site);
    import_earlier_queue(campaign, site);
    do {
        leave_if_spent();
        if (!site->turn.parent)
            begin_turn(campaign, site);
        finish_turn(campaign, site);
    } while (!campaign_is_over(campaign) && campaign_now(campaign) < deadline);
    sys_exit(0);
}
