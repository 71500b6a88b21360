/* Setting up the snapshot points of a job, and its clock. */
#include "fuzz/scheduler/job.h"

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "replay/replay.h"

struct job *job;

static struct {
    struct queue *queues;
    uint32_t *senders;
    void *progress;
    size_t point_count, progress_size;
} common;

static void list_points(void)
{
    job = arena_shared(sizeof *job + common.point_count * sizeof *job->points);
    for (const struct world *world = plan->worlds; world < plan->worlds + plan->world_count;
         world++)
        for (uint32_t i = 0; i < world->snapshot_point_count; i++, job->point_count++)
            job->points[job->point_count] =
                (struct point){.world = world,
                               .place = &world->snapshot_points[i],
                               .queue = &common.queues[job->point_count]};
}

void jobs_start(void)
{
    for (uint32_t i = 0; i < plan->world_count; i++)
        common.point_count += plan->worlds[i].snapshot_point_count;
    common.progress_size =
        ROUND_UP(sizeof(struct progress) + plan->message_count * sizeof(struct effort), PAGE);
    common.progress = arena_file(plan->job_count * common.progress_size, plan->progress_fd, 0);
    sys(close, plan->progress_fd);
    common.queues = arena_shared(common.point_count * sizeof *common.queues);
    common.senders = arena_shared(sizeof *common.senders);
    list_points();
    for (uint32_t i = 0; i < plan->queue_count; i++) {
        struct point *point = point_for(plan->queue[i]);
        if (point && !point->queue->imports_end)
            point->queue->next_import = i;
        if (point)
            point->queue->imports_end = i + 1;
    }
}

static void become_sender(void)
{
    report_in_pieces(__atomic_add_fetch(common.senders, 1, __ATOMIC_RELAXED));
}

void job_start(uint32_t number, uint64_t seed)
{
    become_sender();
    list_points();
    job->progress = job_progress(number);
    job->efforts = (struct effort *)(job->progress + 1);
    job->random.state = seed;
    job->max_execs = plan->max_execs ? (plan->max_execs + number) / plan->job_count : UINT64_MAX;
    for (struct point *point = job->points; point < job->points + job->point_count; point++) {
        point->executor = plan->fork_each_run ? EXECUTOR_FORKING : EXECUTOR_RESTORING;
        point->threshold = random_below(&job->random, THRESHOLD_SCALE);
    }
}

struct progress *job_progress(uint32_t number)
{
    return common.progress + number * common.progress_size;
}

uint64_t job_now(void)
{
    return plan->repeatable ? job->nominal_time : sys_now();
}

bool job_is_over(void)
{
    const volatile struct progress *progress = job->progress;
    return progress->stop || progress->execs >= job->max_execs;
}

long job_fork(void)
{
    long pid = replay_fork(true);
    if (!pid)
        become_sender();
    return pid;
}

struct point *point_for(struct patch patch)
{
    const struct world *world = &plan->worlds[patch.world];
    uint32_t event = UINT32_MAX, low = 0, high = job->point_count;
    for (uint32_t i = 0; i < patch.count; i++)
        event = MIN(event, plan->messages[patch.changes[i].message].snapshot_point);
    while (low < high) {
        const struct point *middle = &job->points[(low + high) / 2];
        if (middle->world < world ||
            (middle->world == world &&
             (patch.is_tree ? middle->place->is_tree : middle->place->event <= event)))
            low = middle - job->points + 1;
        else
            high = middle - job->points;
    }
    struct point *found = low ? &job->points[low - 1] : NULL;
    return found && found->world == world && found->place->is_tree == patch.is_tree ? found : NULL;
}

bool point_batch_goes_on(const struct point *point, uint64_t now, uint64_t deadline)
{
    return now < deadline && point->runs < point->run_limit && !job_is_over();
}

bool point_is_of_schedule(const struct point *point)
{
    return point->world->schedule_message && point->place->message_count == 1 &&
           *point->place->messages == point->world->schedule_message;
}

bool point_has_imports(const struct point *point)
{
    return __atomic_load_n(&point->queue->next_import, __ATOMIC_RELAXED) <
           point->queue->imports_end;
}

/* Also estimates it for the points that have no baseline: a run from an earlier snapshot point
 * takes at least as long, and one from a later point at most as long. */
void point_learn_warm_up(struct point *point, uint64_t duration)
{
    struct point *end = job->points + job->point_count;
    point->warm_up = duration;
    for (struct point *other = point + 1;
         other < end && other->world == point->world && !other->has_baseline; other++)
        other->warm_up = duration;
    for (struct point *other = job->points; other < point; other++)
        if (other->world == point->world && !other->has_baseline)
            other->warm_up = MAX(other->warm_up, duration);
}
