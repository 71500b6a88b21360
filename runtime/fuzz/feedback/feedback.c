/* Counting runs, and adding those with new coverage or new output to the corpus. */
#include "fuzz/feedback/feedback.h"

#include "base/plan.h"
#include "fuzz/executor/exits.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/feedback/findings.h"
#include "fuzz/feedback/outputs.h"
#include "fuzz/feedback/sinks.h"
#include "fuzz/feedback/trimming.h"
#include "fuzz/mutators/odds.h"

static uint64_t run_hash(struct outcome outcome)
{
    /* The coverage of a run that timed out is not deterministic. */
    uint64_t edges = outcome.kind == OUTCOME_TIMEOUT ? 0 : coverage_hash(true);
    return hash_step(hash_step(hash_step(edges, outcome.kind), outcome.code), outcome.place);
}

static void keep_for_payloads(struct point *point, struct patch patch, uint32_t latest_message,
                              const struct run *run)
{
    uint32_t rank = patch.count ? PAYLOAD_QUEUES - 1 : 0;
    if (patch.count && run->new_sink && !sinks_is_kept(run->new_sink)) {
        uint32_t others = sinks_keep(run->new_sink);
        rank = MIN(others, PAYLOAD_QUEUES - 2);
    }
    if (!(plan->detectors & (DETECTOR_INJECTION | DETECTOR_TRAVERSAL)) ||
        !(point->payloads = point->payloads ?: queue_allocate(sizeof *point->payloads)))
        return;
    struct entry *entry = queue_make_entry(patch, latest_message, run);
    if (!entry)
        return;
    struct entry **list = &point->to_inject[rank];
    entry->older = *list, *list = entry;
}

static void keep(struct point *point, struct patch patch, uint32_t latest_message, uint32_t focus,
                 const struct run *result)
{
    bool is_for_output = !coverage_is_new() && outputs_are_new(result, patch);
    uint32_t new_edges = coverage_keep();
    job->progress->edges += new_edges;
    outputs_keep(result);
    patch.snapshot_point = point->place->event;
    struct entry *entry = queue_add(point->queue, patch, latest_message, result);
    if (entry)
        entry->focus = focus;
    /* What a stage has found goes first, so that a chain of comparisons is followed to its end. */
    if (entry && (new_edges || is_for_output))
        waiting_add(&point->waiting, entry, point->is_in_stage);
    if (result->has_sink)
        keep_for_payloads(point, patch, latest_message, result);
}

static void measure_stability(struct point *point, struct patch patch, struct outcome outcome,
                              bool is_watched)
{
    uint64_t first = run_hash(outcome);
    if (!run_is_possible())
        return;
    struct outcome again = (is_watched ? run_watched : run_once)(patch, point->timeout)->outcome;
    if (outcome.kind == OUTCOME_TIMEOUT || again.kind == OUTCOME_TIMEOUT)
        return;
    job->progress->unstable_repeats += run_hash(again) != first;
    job->progress->repeats++;
}

/* This sees only the blocks that are allocated after the snapshot. The trace must hold the run. */
static void compare_fills(struct point *point, struct patch patch, struct outcome outcome)
{
    static const uint8_t fills[] = {0, SECOND_FILL};
    uint64_t first = run_hash(outcome), leak = 0;
    for (size_t i = 0; i < COUNT(fills) && plan->filling && !leak && run_is_possible(); i++) {
        struct outcome other = run_with_fill(patch, point->timeout, fills[i])->outcome;
        leak =
            run_hash(other) != first && other.kind != OUTCOME_TIMEOUT ? first ^ run_hash(other) : 0;
    }
    findings_suspect(patch, (struct outcome){.leak = leak});
}

/* If trimming removed a patch's earliest changes, it goes to a later snapshot point, where it runs
 * faster. */
static void accept(struct point *point, struct patch patch, uint32_t latest_message, uint32_t focus,
                   const struct run *result)
{
    patch.is_tree = false;
    struct point *home = point_for(patch) ?: point;
    home = home->is_broken ? point : home;
    point->finds += home == point || point->place->is_tree;
    job->efforts[latest_message].finds++;
    exits_prepare_watching();
    /* Its new coverage may be in any process of a tree, so it is favoured in both queues. */
    bool is_for_both = point->place->is_tree && home != point;
    if (is_for_both)
        keep(point, patch, latest_message, focus, result);
    keep(home, patch, latest_message, focus, result);
    if (is_for_both && home->queue->newest)
        __atomic_add_fetch(&home->queue->newest->owned_edges, 1, __ATOMIC_RELAXED);
    findings_report(REPORT_QUEUE, patch, result->outcome);
    struct outcome outcome = result->outcome;
    measure_stability(point, patch, outcome, point->place->is_main);
    compare_fills(point, patch, outcome);
}

void feedback_trim(struct point *point)
{
    struct trim *trim = &point->trim;
    if (trimming_step(trim, point->timeout))
        return;
    struct patch patch = trim->patch;
    trim->patch.count = 0;
    const struct run *result = run_once(patch, point->timeout);
    if (run_has_ended_well(result) && coverage_is_new())
        accept(point, patch, trim->latest_message, trim->focus, result);
}

static bool has_new_output(const struct point *point, struct patch patch, const struct run *result)
{
    return !point->place->is_tree && point->queue->output_finds < OUTPUT_FIND_LIMIT &&
           outputs_are_new(result, patch);
}

bool feedback_wants(const struct point *point, const struct candidate *candidate,
                    const struct run *result)
{
    if (result->has_exited_early || result->outcome.kind == OUTCOME_INCONCLUSIVE)
        return false;
    return !run_has_ended_well(result) || coverage_is_new() ||
           has_new_output(point, candidate->patch, result);
}

uint64_t feedback_nominal_time(const struct run *result)
{
    return result->outcome.kind == OUTCOME_TIMEOUT ? SHORTEST_TIMEOUT
                                                   : NOMINAL_RUN + coverage_size() * NOMINAL_BLOCK +
                                                         result->has_detached * NOMINAL_TREE;
}

void feedback_count(struct point *point, const struct candidate *candidate,
                    const struct run *result)
{
    struct progress *progress = job->progress;
    struct outcome outcome = result->outcome;
    progress->execs++;
    job->efforts[candidate->mutated_message].execs++;
    point->runs++;
    bool is_new = !result->has_exited_early && run_has_ended_well(result) && coverage_is_new();
    operator_note_run(candidate->kind, is_new);
    odds_note_run(is_new && coverage_has_new_edge() ? EDGE_REWARD : is_new);
    if (plan->repeatable) {
        progress->digest = hash_step(progress->digest, run_hash(outcome));
        job->nominal_time += feedback_nominal_time(result);
    }
    if (progress->execs % SAMPLING_ODDS == 0)
        queue_count_edges();
}

/* Until some order of the threads ends well, the fault may be the model's and not the order's. */
static bool has_found_order(struct point *point, struct patch patch, const struct run *result)
{
    enum outcome_kind kind = result->outcome.kind;
    if (!result->has_exited_early && patch.count == 1 &&
        (kind == OUTCOME_EXIT || (!point->world->ends_unaided && run_has_ended_well(result))))
        return point->runs_to_find_order = 0, true;
    if (point->runs_to_find_order > 1)
        return point->runs_to_find_order--, false;
    if (!point->is_broken)
        findings_report(REPORT_BASELINE, patch, result->outcome);
    point->is_broken = true, point->run_limit = 0;
    return false;
}

/* It never joins the queue. Mutated further, or met by another call, it could land where input is
 * meant to name a file or a program. */
static void evaluate_payload(const struct candidate *candidate, struct outcome outcome)
{
    bool is_stray = outcome.detector & (DETECTOR_INJECTION | DETECTOR_TRAVERSAL) &&
                    outcome.place != candidate->payload_site;
    if (outcome_is_fault(outcome) && !is_stray)
        findings_consider(candidate->patch, outcome);
}

void feedback_evaluate(struct point *point, const struct candidate *candidate,
                       const struct run *result)
{
    struct progress *progress = job->progress;
    struct outcome outcome = result->outcome;
    struct patch patch = candidate->patch;
    feedback_count(point, candidate, result);
    if (point->runs_to_find_order && !has_found_order(point, patch, result))
        return;
    findings_suspect(patch, outcome);
    /* However it has ended: a path that the world lacks is just where a payload goes. */
    if (result->new_sink && !candidate->payload_site)
        keep_for_payloads(point, patch, candidate->mutated_message, result);
    if (candidate->payload_site) {
        evaluate_payload(candidate, outcome);
    } else if (outcome.detector & (DETECTOR_INJECTION | DETECTOR_TRAVERSAL)) {
        /* A mutation has come by the canary's name, and may have put it anywhere. */
    } else if (result->has_exited_early) {
        progress->early_exits++;
    } else if (outcome.kind == OUTCOME_INCONCLUSIVE) {
        point->inconclusive++;
        progress->inconclusive[outcome.code % CALL_LIMIT]++;
    } else if (!run_has_ended_well(result)) {
        progress->timeouts += outcome.kind == OUTCOME_TIMEOUT;
        if (findings_consider(patch, outcome) && outcome_is_fault(outcome) &&
            point->place->is_main && exits_exist() && run_is_possible())
            exits_prepare_watching(), run_watched(patch, point->timeout);
    } else if (coverage_is_new() && trimming_begin(point, candidate, result)) {
        /* feedback_trim goes on with it. */
    } else if (!plan->blackbox && (coverage_is_new() || candidate->is_wanted ||
                                   has_new_output(point, patch, result))) {
        point->queue->output_finds += !coverage_is_new() && !candidate->is_wanted;
        accept(point, patch, candidate->mutated_message, candidate_focus(candidate), result);
    } else if (progress->execs % REPEAT_ODDS == 1) {
        measure_stability(point, patch, outcome, false);
    }
}

bool feedback_baseline(struct point *point, struct patch nothing, const struct run *result)
{
    if (point_is_of_schedule(point) &&
        (outcome_is_fault(result->outcome) || result->outcome.kind == OUTCOME_DEADLOCK)) {
        point->runs_to_find_order = RUNS_TO_FIND_ORDER;
    } else if (!run_has_ended_well(result) && result->outcome.kind != OUTCOME_INCONCLUSIVE) {
        findings_report(REPORT_BASELINE, nothing, result->outcome);
        return false;
    }
    if (!point->queue->has_baseline)
        keep(point, nothing, point->place->messages[0], 0, result);
    point->queue->has_baseline = true;
    return point->queue->newest;
}

void feedback_import(struct point *point, struct patch patch, const struct run *result)
{
    uint32_t latest = patch.changes[patch.is_seed ? 0 : patch.count - 1].message;
    bool is_wanted = !patch.is_seed || coverage_is_new() || !plan->counter_count;
    if (!run_has_ended_well(result) && result->outcome.kind != OUTCOME_INCONCLUSIVE)
        findings_consider(patch, result->outcome);
    if (!run_has_ended_well(result) || !is_wanted)
        return;
    keep(point, patch, latest, 0, result);
    if (patch.is_seed)
        findings_report(REPORT_QUEUE, patch, result->outcome);
}
