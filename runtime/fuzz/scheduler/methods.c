/* The kind of executor, and running to the end or to an exit point. */
#include "fuzz/scheduler/methods.h"

#include "base/plan.h"
#include "fuzz/executor/exits.h"
#include "replay/watchdog.h"

static bool is_due(struct trial *trial)
{
    return !trial->batches_to_wait || !trial->batches_to_wait--;
}

static void note_result(struct trial *trial, bool has_won)
{
    trial->losses = has_won ? 0 : MIN(trial->losses + 1, RETRIAL_DOUBLINGS);
    trial->batches_to_wait = (1 << trial->losses) - 1;
}

/* Forking gives the same runs as restoring. It wins where each run writes other pages than the one
 * before, or cannot be undone. */
static enum executor_kind other_kind(const struct point *point, struct cost cost)
{
    if (plan->may_persist && !point->is_stateful)
        return EXECUTOR_PERSISTENT;
    bool restores_slowly =
        cost.restore_ticks * WATCHDOG_TICK > MAX(cost.time / 3, cost.runs * FORK_TIME);
    bool is_often_spent = 8 * cost.executors > cost.runs + 8;
    return restores_slowly || is_often_spent ? EXECUTOR_FORKING : EXECUTOR_RESTORING;
}

static enum executor_kind next_kind(struct point *point, struct cost cost)
{
    struct trial *trial = &point->executor_trial;
    if (point->executor == EXECUTOR_RESTORING) {
        point->restoring_run_time = point->run_time;
        enum executor_kind other = other_kind(point, cost);
        return other != EXECUTOR_RESTORING && is_due(trial) ? other : EXECUTOR_RESTORING;
    }
    point->is_stateful |=
        point->executor == EXECUTOR_PERSISTENT &&
        UNSTABLE_REPEAT_ODDS * cost.unstable_repeats > cost.repeats + 2 * UNSTABLE_REPEAT_ODDS;
    note_result(trial, point->run_time < point->restoring_run_time);
    bool goes_on = !trial->losses &&
                   !(point->is_stateful && point->executor == EXECUTOR_PERSISTENT) &&
                   ++point->batches_not_restoring % (1 << RETRIAL_DOUBLINGS);
    return goes_on ? point->executor : EXECUTOR_RESTORING;
}

void methods_note_whole_runs(struct point *point, struct cost cost)
{
    if (!cost.runs)
        return;
    point->run_time = cost.time / cost.runs;
    if (!plan->fork_each_run && !plan->repeatable)
        point->executor = next_kind(point, cost);
}

bool methods_try_early_exits(struct point *point)
{
    return point->place->is_main && !point->place->is_tree &&
           point->executor != EXECUTOR_PERSISTENT && exits_exist() &&
           point->run_time >= SHORTEST_RUN_TO_CUT && is_due(&point->exit_trial);
}

void methods_note_early_exits(struct point *point, struct cost cost)
{
    if (cost.runs)
        note_result(&point->exit_trial, 5 * cost.time / cost.runs < 4 * point->run_time);
}
