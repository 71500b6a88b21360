/* The fork servers that replay up to the snapshot points, and the batches that start there. */
#include "fuzz/scheduler/rounds.h"

#include <sys/wait.h>

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/executor/loop.h"
#include "fuzz/scheduler/energy.h"
#include "fuzz/scheduler/methods.h"
#include "model/hooks.h"
#include "replay/follow.h"
#include "replay/replay.h"
#include "replay/watchdog.h"

static struct point *next_point; /* where this fork server stops next */
static uint64_t replay_started;

/* The first snapshot point of this world, from the given one on, that is due for a batch. */
static struct point *first_due(struct point *point, const struct world *world)
{
    for (; point < job->points + job->point_count && point->world == world; point++)
        if (!point->is_broken && (energy_is_enough(point) || point_has_imports(point)))
            return point;
    return NULL;
}

/* A run can corrupt its executor. That executor is replaced, so its failure is only a warning. */
static void deliver_as_warning(enum report_kind kind, struct bytes text)
{
    (void)kind;
    report_text(REPORT_WARNING, text);
}

static void report_lacking(const char *path)
{
    uint64_t hash = 1;
    for (const char *c = path; *c; c++)
        hash = hash_step(hash, *c);
    uint64_t *slot = job->progress->lacking, *end = slot + LACKING_LIMIT;
    while (slot < end && *slot && *slot != hash)
        slot++;
    if (slot < end && !*slot) {
        *slot = hash;
        report_text(REPORT_LACKING, (struct bytes){(const uint8_t *)path, strlen(path)});
    }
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

static void run_executor(struct point *point, uint64_t deadline)
{
    uint64_t execs = job->progress->execs;
    long pid = job_fork();
    if (!pid) {
        report_redirect(deliver_as_warning);
        model_hooks.lacks = report_lacking;
        executor_run(point, deadline);
    }
    int status = wait_for(pid);
    if (status) {
        job->progress->lost_executors++;
        job->progress->execs = MAX(job->progress->execs, execs + 1);
        job->nominal_time += SHORTEST_BATCH;
        job->incremental.is_on = false;
    }
    point->is_broken |= !point->has_baseline && !was_killed(status);
}

static struct cost cost_so_far(const struct point *point)
{
    return (struct cost){job_now(),
                         point->runs,
                         job->progress->ticks[ACTIVITY_RESTORE],
                         job->progress->repeats,
                         job->progress->unstable_repeats,
                         0};
}

static struct cost run_until(struct point *point, uint64_t end)
{
    struct cost before = cost_so_far(point);
    uint64_t timeouts = job->progress->timeouts;
    for (; !point->is_broken && !job_is_over() &&
           (point_has_imports(point) || point->trim.patch.count ||
            point_batch_goes_on(point, job_now(), end));
         before.executors++)
        run_executor(point, end);
    struct cost after = cost_so_far(point);
    uint64_t time = after.time - before.time,
             lost = (job->progress->timeouts - timeouts) * point->timeout;
    return (struct cost){time - MIN(lost, time),
                         after.runs - before.runs,
                         after.restore_ticks - before.restore_ticks,
                         after.repeats - before.repeats,
                         after.unstable_repeats - before.unstable_repeats,
                         before.executors};
}

static void run_batch(struct point *point)
{
    struct batch batch = energy_begin_batch(point);
    bool exits_early = batch.end > batch.start && methods_try_early_exits(point);
    executor_plan_incremental(point);
    while (job->incremental.is_on && point_batch_goes_on(point, job_now(), batch.shortest_end))
        run_executor(point, batch.shortest_end);
    job->incremental.is_on = false;
    uint64_t whole_end = batch.start + (batch.end - batch.start) / WHOLE_RUNS_SHARE;
    methods_note_whole_runs(point, run_until(point, exits_early ? whole_end : batch.end));
    /* In an executor of their own, whose hot set lacks the pages of the teardown. */
    if ((point->exits_early = exits_early))
        methods_note_early_exits(point, run_until(point, batch.end));
    point->exits_early = false;
    energy_end_batch(point, job_now() - batch.start);
}

static void on_snapshot_point(void)
{
    uint64_t replay_time = job_now() - replay_started;
    job->replay_time += replay_time;
    job->progress->replay_time += replay_time;
    job->progress->disagreements = MAX(job->progress->disagreements, follow_disagreements);
    run_batch(next_point);
    replay_started = job_now();
    next_point = next_point->place->is_tree ? NULL : first_due(next_point + 1, replay.target);
    if (!next_point || job_is_over())
        sys_exit(0);
    replay.stop = next_point->place->event;
}

static void on_early_end(struct outcome outcome)
{
    (void)outcome;
    fail("the replay ended before event %u, where an input is to be mutated", replay.stop);
}

/* Until a snapshot point, the model runs the new build with no change. */
static void run_rebuilt(void)
{
    model_hooks = (struct model_hooks){.end = on_early_end};
    replay_diverge();
    watchdog_start();
    watchdog_begin_run(BASELINE_TIMEOUT);
}

static void run_fork_server(struct point *first)
{
    replay_started = job_now();
    long pid = job_fork();
    if (!pid) {
        next_point = first;
        const struct world *world = first->world;
        bool is_tree = first->place->is_tree;
        replay = (struct replay){.target = is_tree ? &plan->worlds[world->tree_world] : world,
                                 .stop = is_tree ? world->tree_event : first->place->event,
                                 .on_stop = on_snapshot_point,
                                 .on_end = on_early_end,
                                 .on_rebuilt = run_rebuilt};
        replay_run();
    }
    int status = wait_for(pid);
    if (status && !was_killed(status))
        sys_exit(STATUS_FAILURE);
    job->progress->lost_executors += status != 0;
}

static void run_round(void)
{
    job->replay_time = 0;
    for (uint32_t i = 0, point = 0; i < plan->world_count;
         point += plan->worlds[i++].snapshot_point_count) {
        struct point *first = first_due(&job->points[point], &plan->worlds[i]);
        if (first && first->place->is_tree && !job_is_over()) {
            run_fork_server(first);
            first = first_due(first + 1, &plan->worlds[i]);
        }
        if (first && !job_is_over())
            run_fork_server(first);
    }
}

void rounds_run(void)
{
    job->start = job_now();
    if (plan->only_imports)
        run_round();
    while (!job_is_over() && !plan->only_imports) {
        uint64_t round = (job_now() - job->start) / ROUND_SHARE_OF_AGE;
        round = MAX(MIN(round, LONGEST_ROUND), SHORTEST_ROUND);
        if (!energy_assign(MAX(round, ROUND_TO_REPLAY_RATIO * job->replay_time)))
            fail("no input can be fuzzed: each unchanged run fails once the model answers it");
        run_round();
    }
    sys_exit(0);
}
