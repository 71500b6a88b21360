/* Assigning energy to snapshot points, and the fork servers that replay up to them. */
#include "fuzz/scheduler/rounds.h"

#include <sys/wait.h>

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/executor/loop.h"
#include "model/hooks.h"
#include "replay/follow.h"
#include "replay/replay.h"

#define YIELD_SCALE 256

static struct point *next_point; /* where this fork server stops next */
static uint64_t replay_started;

static uint64_t weight_of(const struct point *point)
{
    uint64_t weight = point->place->weight * (YIELD_SCALE + (YIELD_BOOST - 1UL) * point->yield);
    bool is_fruitless = point->inconclusive * INCONCLUSIVE_ODDS > point->runs;
    return point->is_broken ? 0 : is_fruitless ? weight / INCONCLUSIVE_PENALTY : weight;
}

static int64_t shortest_batch(const struct point *point)
{
    return MAX(SHORTEST_BATCH, MIN(BATCH_TO_WARM_UP_RATIO * point->warm_up, 2 * LONGEST_ROUND));
}

/* A snapshot point may start a batch with part of the energy and go into debt. Otherwise the many
 * points of a long conversation would all wait for minutes and then become due together. */
static bool has_enough_energy(const struct point *point)
{
    return point->energy > shortest_batch(point) * point->threshold / THRESHOLD_SCALE;
}

static bool assign_energy(uint64_t time)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < job->point_count; i++)
        total += weight_of(&job->points[i]);
    for (uint32_t i = 0; i < job->point_count && total; i++)
        job->points[i].energy +=
            (time / MICROSECOND * weight_of(&job->points[i]) / total + 1) * MICROSECOND;
    return total;
}

/* The first snapshot point of this world, from the given one on, that is due for a batch. */
static struct point *first_due(struct point *point, const struct world *world)
{
    for (; point < job->points + job->point_count && point->world == world; point++)
        if (!point->is_broken && (has_enough_energy(point) || point_has_imports(point)))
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

static void run_batch(struct point *point)
{
    uint64_t start = job_now();
    uint64_t deadline =
        start + (has_enough_energy(point) ? MAX(point->energy, shortest_batch(point)) : 0);
    point->runs = point->finds = point->inconclusive = 0;
    executor_plan_incremental(point);
    while (job->incremental.is_on && !job_is_over() && job_now() < start + shortest_batch(point))
        run_executor(point, start + shortest_batch(point));
    job->incremental.is_on = false;
    while (!point->is_broken && !job_is_over() &&
           (point_has_imports(point) || point->trim.patch.count || job_now() < deadline))
        run_executor(point, deadline);
    point->energy -= job_now() - start;
    point->yield = (point->yield * 3 + (point->finds ? YIELD_SCALE : 0)) / 4;
}

static void on_snapshot_point(void)
{
    job->replay_time += job_now() - replay_started;
    job->progress->disagreements = MAX(job->progress->disagreements, follow_disagreements);
    run_batch(next_point);
    replay_started = job_now();
    next_point = first_due(next_point + 1, replay.target);
    if (!next_point || job_is_over())
        sys_exit(0);
    replay.stop = next_point->place->event;
}

static void on_early_end(struct outcome outcome)
{
    (void)outcome;
    fail("the replay ended before event %u, where an input is to be mutated", replay.stop);
}

static void run_fork_server(struct point *first)
{
    replay_started = job_now();
    long pid = job_fork();
    if (!pid) {
        next_point = first;
        replay = (struct replay){.target = first->world,
                                 .stop = first->place->event,
                                 .on_stop = on_snapshot_point,
                                 .on_end = on_early_end};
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
        if (!assign_energy(MAX(round, ROUND_TO_REPLAY_RATIO * job->replay_time)))
            fail("no input can be fuzzed: each unchanged run fails once the model answers it");
        run_round();
    }
    sys_exit(0);
}
