/* The fuzz loop: mutate, run, evaluate the feedback. */
#include "fuzz/executor/loop.h"

#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/executor/attempt.h"
#include "fuzz/executor/injecting.h"
#include "fuzz/executor/profile.h"
#include "fuzz/executor/stages.h"
#include "fuzz/mutators/candidate.h"
#include "fuzz/feedback/feedback.h"
#include "fuzz/feedback/sharing.h"
#include "model/sched/deadlock.h"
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
                            .world = point->world - plan->worlds,
                            .is_tree = point->place->is_tree};
    uint64_t start = sys_now();
    const struct run *result = run_once(nothing, BASELINE_TIMEOUT);
    uint64_t duration = sys_now() - start;
    /* Then its threads wait like that by design, unless it is the order that is to blame. */
    if (result->outcome.kind == OUTCOME_DEADLOCK &&
        !(point_is_of_schedule(point) && point->world->ends_unaided)) {
        point->ignores_deadlocks = true;
        deadlock_ignore();
        leave_if_spent();
        return run_baseline(point);
    }
    point->baseline_detaches = result->has_detached;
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

static bool can_change_schedule(const struct point *point, const struct entry *entry)
{
    uint32_t message = point->world->schedule_message;
    bool was_read = message && plan->messages[message].snapshot_point == point->place->event;
    for (uint32_t i = 0; message && i < entry->target_count; i++)
        was_read |= entry->targets[i] == message;
    return was_read && plan->messages[message].weight &&
           plan->messages[message].snapshot_point >= point->place->event;
}

/* Within its share of the time. An entry gets each further, longer run only with ever less of it.
 */
static void find_sharing_if_due(struct point *point, struct entry *entry)
{
    uint64_t start = job_now();
    uint64_t allowed =
        ((start - job->start) / SHARING_SHARE + SHARING_ADVANCE) >> entry->sharing_runs;
    if (!can_change_schedule(point, entry) || entry->sharing_runs >= SHARING_RUNS ||
        (job->sharing_time > allowed && sharing_change_points(entry)))
        return;
    sharing_find(entry, point->timeout);
    job->sharing_time += plan->repeatable ? NOMINAL_SHARING_RUN : sys_now() - start;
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

/* Sometimes an entry of another recording or process of the same program. */
static const struct entry *choose_donor(struct point *point)
{
    if (plan->world_count > 1 && point->place->is_main &&
        random_one_in(&job->random, OTHER_WORLD_ODDS)) {
        for (int i = 0; i < LATER_ENTRY_TRIES; i++) {
            const struct point *other = &job->points[random_below(&job->random, job->point_count)];
            if (other->world != point->world && other->world->program == point->world->program &&
                other->place->is_main && other->queue->newest)
                return queue_any(other->queue, NULL, &job->random);
        }
    }
    return queue_any(point->queue, point->scanned, &job->random);
}

static bool can_run_in_tree(const struct patch *patch)
{
    for (uint32_t i = 0; i < patch->count; i++)
        if (!(plan->messages[patch->changes[i].message].flags & MESSAGE_IN_TREE))
            return false;
    return true;
}

static void begin_stage(struct point *point)
{
    struct point *donor_point = point_to_choose_from(point);
    struct entry *parent = queue_choose(donor_point->queue, &donor_point->scanned, &job->random);
    if (point->place->is_tree && !can_run_in_tree(&parent->patch))
        parent = queue_choose((donor_point = point)->queue, &point->scanned, &job->random);
    point->stage = (struct stage){parent, choose_donor(point), 0, RUNS_PER_STAGE};
    find_sharing_if_due(point, parent);
    if (donor_point == point)
        stages_begin(point, parent);
}

static void try_mutation(struct point *point, const struct parents *parents)
{
    struct candidate candidate;
    candidate_make(&candidate, parents);
    attempt(point, &candidate, true);
}

/* A cached time, at most a few runs or one watchdog tick old. */
static uint64_t coarse_now(const struct point *point)
{
    static uint64_t now, ticks, count;
    if (plan->repeatable || point->executor == EXECUTOR_FORKING || !(count++ % RUNS_PER_LOOK) ||
        run_has_detached() || ticks != watchdog_ticks())
        now = job_now(), ticks = watchdog_ticks();
    return now;
}

static void run_stage(struct point *point, uint64_t deadline)
{
    struct stage *stage = &point->stage;
    struct parents parents = {point->world, point->place, stage->parent,
                              stage->donor, &job->random, false};
    for (uint64_t before = coarse_now(point), now;
         stage->parent && point_batch_goes_on(point, before, deadline); before = now) {
        finish_trimming(point);
        if (injecting_is_due(point, before)) {
            injecting_try(point);
            now = job_now();
            continue;
        }
        if (stages_try(point, before)) {
            now = coarse_now(point);
            continue;
        }
        try_mutation(point, &parents);
        now = coarse_now(point);
        stage->runs_left--, stage->time_used += now - before;
        if (!stage->runs_left || stage->time_used >= STAGE_TIME) {
            stage->parent->time_spent += MAX(stage->time_used, MICROSECOND);
            stage->parent = NULL;
        }
    }
}

void executor_plan_incremental(struct point *point)
{
    if (!point->has_baseline || point_has_imports(point) || point->place->is_tree ||
        !random_one_in(&job->random, INCREMENTAL_ODDS))
        return;
    struct entry *entry = queue_choose(point->queue, &point->scanned, &job->random);
    uint32_t message = entry->latest_message;
    if (entry->target_count && (entry->patch.count < 2 || random_one_in(&job->random, 2)))
        message = entry->targets[random_below(&job->random, entry->target_count)];
    job->incremental.is_on = entry->patch.count && run_can_stop_at(message) &&
                             plan->messages[message].snapshot_point > point->place->event;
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
    while (incremental->is_on && point_batch_goes_on(point, coarse_now(point), deadline) &&
           run_is_possible())
        try_mutation(point, &parents);
    sys_exit(0);
}

void executor_run(struct point *point, uint64_t deadline)
{
    run_enter(point->world, point->place, point->executor, &point->detached_time);
    profile_start(job->progress);
    if (point->ignores_deadlocks)
        deadlock_ignore();
    if (job->incremental.is_on)
        run_incremental(point, deadline);
    run_prepare();
    if (!point->has_baseline)
        run_baseline(point);
    run_imports(point);
    for (finish_trimming(point); point_batch_goes_on(point, coarse_now(point), deadline);
         finish_trimming(point)) {
        if (!point->stage.parent)
            begin_stage(point);
        run_stage(point, deadline);
    }
    sys_exit(0);
}
