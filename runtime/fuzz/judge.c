/* Counting runs, and keeping those that show something new. */
#include "fuzz/judge.h"

#include "base/plan.h"
#include "fuzz/coverage.h"
#include "fuzz/findings.h"
#include "fuzz/outputs.h"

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

static void keep(struct site *site, struct patch patch, uint32_t latest_message,
                 const struct run *result)
{
    lane->progress->edges += coverage_keep();
    outputs_keep(result);
    patch.anchor = site->anchor->event;
    queue_add(site->queue, patch, latest_message, result);
}

static void measure_stability(struct site *site, struct patch patch, struct outcome outcome)
{
    uint64_t first = run_hash(outcome);
    if (!run_is_possible())
        return;
    struct outcome again = run_once(patch, site->timeout)->outcome;
    if (outcome.kind == OUTCOME_TIMEOUT || again.kind == OUTCOME_TIMEOUT)
        return;
    lane->progress->unstable_repeats += run_hash(again) != first;
    lane->progress->repeats++;
}

/* A patch that has lost its earliest changes goes to a later anchor, where it runs faster. */
static void accept(struct site *site, struct patch patch, uint32_t latest_message,
                   const struct run *result)
{
    struct site *home = site_for(patch) ?: site;
    home = home->is_broken ? site : home;
    site->finds += home == site;
    site->efforts[latest_message].finds++;
    keep(home, patch, latest_message, result);
    findings_report(REPORT_QUEUE, patch, result->outcome);
    measure_stability(site, patch, result->outcome);
}

void judge_simplify(struct site *site)
{
    struct find *find = &site->find;
    struct patch patch = find->patch;
    if (!find->untried) {
        find->patch.count = 0;
        const struct run *result = run_once(patch, site->timeout);
        if (ended_well(result->outcome) && coverage_is_new())
            accept(site, patch, find->latest_message, result);
        return;
    }
    struct change fewer[CHANGE_LIMIT];
    uint32_t dropped = --find->untried;
    if (patch.changes[dropped].message == find->latest_message)
        return;
    patch.count--;
    for (uint32_t i = 0; i < patch.count; i++)
        fewer[i] = patch.changes[i + (i >= dropped)];
    patch.changes = fewer;
    if (!ended_well(run_once(patch, site->timeout)->outcome) || coverage_novelty() != find->novelty)
        return;
    memcpy((void *)find->patch.changes, fewer, patch.count * sizeof *fewer);
    find->patch.count--;
}

static bool has_new_output(struct site *site, struct patch patch, const struct run *result)
{
    if (site->queue->output_finds >= OUTPUT_FIND_LIMIT || !outputs_are_new(result, patch))
        return false;
    site->queue->output_finds++;
    return true;
}

void judge(struct site *site, const struct candidate *candidate, const struct run *result)
{
    struct progress *progress = lane->progress;
    struct outcome outcome = result->outcome;
    struct patch patch = candidate->patch;
    progress->execs++;
    site->efforts[candidate->mutated_message].execs++;
    site->runs++;
    if (plan->repeatable) {
        progress->digest = hash_step(progress->digest, run_hash(outcome));
        lane->nominal_time += outcome.kind == OUTCOME_TIMEOUT
                                  ? SHORTEST_TIMEOUT
                                  : NOMINAL_RUN + coverage_size() * NOMINAL_BLOCK;
    }
    if (progress->execs % SAMPLING_ODDS == 0)
        queue_count_edges();
    if (outcome.kind == OUTCOME_INCONCLUSIVE) {
        site->inconclusive++;
        progress->inconclusive[outcome.code % CALL_LIMIT]++;
    } else if (!ended_well(outcome)) {
        progress->timeouts += outcome.kind == OUTCOME_TIMEOUT;
        findings_consider(patch, outcome);
    } else if (coverage_is_new() && patch.count > 1 && !lane->descent.is_on && queue_copy(&patch)) {
        site->find =
            (struct find){patch, coverage_novelty(), candidate->mutated_message, patch.count};
    } else if (!plan->blackbox && (coverage_is_new() || has_new_output(site, patch, result))) {
        accept(site, patch, candidate->mutated_message, result);
    } else if (progress->execs % REPEAT_ODDS == 1) {
        measure_stability(site, patch, outcome);
    }
}

bool judge_baseline(struct site *site, struct patch nothing, const struct run *result)
{
    if (!ended_well(result->outcome) && result->outcome.kind != OUTCOME_INCONCLUSIVE) {
        findings_report(REPORT_BASELINE, nothing, result->outcome);
        return false;
    }
    if (!site->queue->has_baseline)
        keep(site, nothing, site->anchor->messages[0], result);
    site->queue->has_baseline = true;
    return site->queue->newest;
}

void judge_import(struct site *site, struct patch patch, const struct run *result)
{
    uint32_t latest = patch.changes[patch.is_seed ? 0 : patch.count - 1].message;
    bool is_wanted = !patch.is_seed || coverage_is_new() || !plan->counter_count;
    if (!ended_well(result->outcome) && result->outcome.kind != OUTCOME_INCONCLUSIVE)
        findings_consider(patch, result->outcome);
    if (!ended_well(result->outcome) || !is_wanted)
        return;
    keep(site, patch, latest, result);
    if (patch.is_seed)
        findings_report(REPORT_QUEUE, patch, result->outcome);
}
