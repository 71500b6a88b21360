/* The fuzz loop: mutate, run, evaluate the feedback. */
#include "fuzz/executor/loop.h"

#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/mutators/candidate.h"
#include "fuzz/feedback/feedback.h"
#include "replay/watchdog.h"

/* Runs between two readings of the clock, which cost a real syscall. */
#define RUNS_PER_LOOK 32

/* Exits if the snapshot cannot be restored. The fork server then forks a new executor. */
static void leave_if_spent(void)
{
    if (!run_is_possible())
        sys_exit(0);
}

static void finish_trimming(struct point *point)
{
    for (leave_if_spent(); point->trim.patch.count; leave_if_spent())
        feedback_trim(point);
}

/* The unchanged run is the first entry, and sets the timeout. */
static void run_baseline(struct point *point)
{
    struct patch nothing = {.snapshot_point = point->place->event,
                            .world = point->world - plan->worlds};
    uint64_t start = sys_now();
    const struct run *result = run_once(nothing, BASELINE_TIMEOUT);
    uint64_t duration = sys_now() - start;
    point_learn_warm_up(point, plan->repeatable ? 0 : duration);
    point->timeout = plan->timeout_ms ? plan->timeout_ms * MILLISECOND
                                      : MAX(TIMEOUT_FACTOR * duration, SHORTEST_TIMEOUT);
    point->has_baseline = feedback_baseline(point, nothing, result);
    if (!point->has_baseline)
        sys_exit(0);
}

static void run_imports(struct point *point)
{
    while (point_has_imports(point) && !job_is_over()) {
        leave_if_spent();
        uint32_t index = __atomic_fetch_add(&point->queue->next_import, 1, __ATOMIC_RELAXED);
        if (index < point->queue->imports_end && plan->queue[index].count <= CHANGE_LIMIT)
            feedback_import(point, plan->queue[index],
                            run_once(plan->queue[index], plan->timeout_ms
                                                             ? point->timeout
                                                             : IMPORT_PATIENCE * point->timeout));
    }
}

/* Each favoured entry gets one cmplog run, once cmplog is within its share of the time. */
static void cmplog_if_due(struct point *point, struct entry *entry)
{
    uint64_t start = job_now();
    bool is_due = !entry->patch.count || job->cmplog_time * CMPLOG_SHARE <= start - job->start;
    if (entry->has_cmplog || !queue_favours(entry) || !is_due || !plan->counter_count ||
        !(point->replacements = point->replacements ?: queue_allocate(sizeof *point->replacements)))
        return;
    entry->has_cmplog = true;
    replacements_gather(point->replacements, point->world, point->place, entry, point->timeout);
    job->cmplog_time += plan->repeatable ? NOMINAL_CMPLOG_RUN : sys_now() - start;
}

/* Sometimes borrows an entry from a later snapshot point: only by running it from here can its
 * changes be combined with changes to this point's messages. */
static struct point *point_to_choose_from(struct point *point)
{
    struct point *end = point + 1;
    if (!random_one_in(&job->random, LATER_ENTRY_ODDS))
        return point;
    while (end < job->points + job->point_count && end->world == point->world)
        end++;
    for (int i = 0; i < LATER_ENTRY_TRIES; i++) {
        struct point *later = point + random_below(&job->random, end - point);
        if (later > point && later->queue->newest && later->queue->newest->patch.count)
            return later;
    }
    return point;
}

static void begin_stage(struct point *point)
{
    struct point *donor_point = point_to_choose_from(point);
    struct entry *parent = queue_choose(donor_point->queue, &donor_point->scanned, &job->random);
    point->stage = (struct stage){parent, queue_any(point->queue, point->scanned, &job->random), 0,
                                  RUNS_PER_STAGE};
    if (donor_point == point)
        cmplog_if_due(point, parent);
}

static void try_replacement(struct point *point, const struct parents *parents)
{
    struct candidate candidate;
    const struct replacement *replacement = replacements_take(point->replacements);
    if (!candidate_from_replacement(&candidate, parents, replacement))
        return;
    const struct run *result = run_once(candidate.patch, point->timeout);
    if (result->outcome.kind == OUTCOME_TIMEOUT)
        replacements_give_up(replacement);
    feedback_evaluate(point, &candidate, result);
}

static void try_mutation(struct point *point, const struct parents *parents)
{
    struct candidate candidate;
    candidate_make(&candidate, parents);
    feedback_evaluate(point, &candidate, run_once(candidate.patch, point->timeout));
}

/* A cached time, at most a few runs or one watchdog tick old. */
static uint64_t coarse_now(void)
{
    static uint64_t now, ticks, count;
    if (plan->repeatable || plan->fork_each_run || !(count++ % RUNS_PER_LOOK) ||
        ticks != watchdog_ticks())
        now = job_now(), ticks = watchdog_ticks();
    return now;
}

static void run_stage(struct point *point, uint64_t deadline)
{
    struct stage *stage = &point->stage;
    struct parents parents = {point->world, point->place, stage->parent,
                              stage->donor, &job->random, false};
    for (uint64_t before = coarse_now(), now; stage->parent && before < deadline && !job_is_over();
         before = now) {
        finish_trimming(point);
        bool has_replacement = point->replacements && replacements_are_left(point->replacements);
        stage->runs_left -= !has_replacement && stage->runs_left;
        (has_replacement ? try_replacement : try_mutation)(point, &parents);
        now = coarse_now();
        stage->time_used += has_replacement ? 0 : now - before;
        if (!stage->runs_left || stage->time_used >= STAGE_TIME) {
            stage->parent->time_spent += MAX(stage->time_used, MICROSECOND);
            stage->parent = NULL;
        }
    }
}

void executor_plan_incremental(struct point *point)
{
    if (!point->has_baseline || point_has_imports(point) ||
        !random_one_in(&job->random, INCREMENTAL_ODDS))
        return;
    struct entry *entry = queue_choose(point->queue, &point->scanned, &job->random);
    uint32_t message = entry->latest_message;
    if (entry->target_count && (entry->patch.count < 2 || random_one_in(&job->random, 2)))
        message = entry->targets[random_below(&job->random, entry->target_count)];
    job->incremental.is_on = entry->patch.count && run_can_stop_at(point->world, message) &&
                             point->world->messages[message].snapshot_point > point->place->event;
    job->incremental.parent = (struct entry){.patch = entry->patch, .latest_message = message};
}

static NORETURN void run_incremental(struct point *point, uint64_t deadline)
{
    struct incremental *incremental = &job->incremental;
    struct entry *parent = &incremental->parent;
    incremental->is_on =
        run_prepare_incremental(parent->patch, parent->latest_message, point->timeout);
    if (incremental->is_on && !parent->targets) {
        const struct run *result = run_once(parent->patch, point->timeout);
        parent->target_count = result->target_count;
        parent->targets =
            memcpy(incremental->targets, result->targets, sizeof incremental->targets);
    }
    struct parents parents = {point->world, point->place, parent, parent, &job->random, true};
    while (incremental->is_on && coarse_now() < deadline && !job_is_over() && run_is_possible())
        try_mutation(point, &parents);
    sys_exit(0);
}

void executor_run(struct point *point, uint64_t deadline)
{
    run_enter(point->world, point->place);
    if (job->incremental.is_on)
        run_incremental(point, deadline);
    run_prepare();
    if (!point->has_baseline)
        run_baseline(point);
    run_imports(point);
    for (finish_trimming(point); !job_is_over() && coarse_now() < deadline;
         finish_trimming(point)) {
        if (!point->stage.parent)
            begin_stage(point);
        run_stage(point, deadline);
    }
    sys_exit(0);
}
