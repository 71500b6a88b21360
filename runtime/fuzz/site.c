/* Setting up the sites of a lane, and its clock. */
#include "fuzz/site.h"

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "replay/replay.h"

struct lane *lane;

static struct {
    struct queue *queues;
    uint32_t *senders;
    void *progress;
    size_t site_count, progress_size;
} common;

static void list_sites(void)
{
    lane = arena_shared(sizeof *lane + common.site_count * sizeof *lane->sites);
    for (const struct world *world = plan->worlds; world < plan->worlds + plan->world_count;
         world++)
        for (uint32_t i = 0; i < world->anchor_count; i++, lane->site_count++)
            lane->sites[lane->site_count] =
                (struct site){.world = world,
                              .anchor = &world->anchors[i],
                              .queue = &common.queues[lane->site_count]};
}

void sites_start(void)
{
    size_t message_count = 0;
    for (uint32_t i = 0; i < plan->world_count; i++) {
        common.site_count += plan->worlds[i].anchor_count;
        message_count = plan->worlds[i].first_message + plan->worlds[i].message_count;
    }
    common.progress_size =
        ROUND_UP(sizeof(struct progress) + message_count * sizeof(struct effort), PAGE);
    common.progress = arena_file(plan->lane_count * common.progress_size, plan->progress_fd, 0);
    sys(close, plan->progress_fd);
    common.queues = arena_shared(common.site_count * sizeof *common.queues);
    common.senders = arena_shared(sizeof *common.senders);
    list_sites();
    for (uint32_t i = 0; i < plan->queue_count; i++) {
        struct site *site = site_for(plan->queue[i]);
        if (site && !site->queue->imports_end)
            site->queue->next_import = i;
        if (site)
            site->queue->imports_end = i + 1;
    }
}

static void become_sender(void)
{
    report_in_pieces(__atomic_add_fetch(common.senders, 1, __ATOMIC_RELAXED));
}

void sites_start_lane(uint32_t number, uint64_t seed)
{
    become_sender();
    list_sites();
    lane->progress = lane_progress(number);
    lane->random.state = seed;
    lane->max_execs = plan->max_execs ? (plan->max_execs + number) / plan->lane_count : UINT64_MAX;
    for (struct site *site = lane->sites; site < lane->sites + lane->site_count; site++) {
        site->efforts = (struct effort *)(lane->progress + 1) + site->world->first_message;
        site->thrift = random_below(&lane->random, THRIFT_SCALE);
    }
}

struct progress *lane_progress(uint32_t number)
{
    return common.progress + number * common.progress_size;
}

uint64_t lane_now(void)
{
    return plan->repeatable ? lane->nominal_time : sys_now();
}

bool lane_is_over(void)
{
    const volatile struct progress *progress = lane->progress;
    return progress->stop || progress->execs >= lane->max_execs;
}

long lane_fork(void)
{
    long pid = replay_fork(true);
    if (!pid)
        become_sender();
    return pid;
}

struct site *site_for(struct patch patch)
{
    const struct world *world = &plan->worlds[patch.world];
    uint32_t event = UINT32_MAX, low = 0, high = lane->site_count;
    for (uint32_t i = 0; i < patch.count; i++)
        event = MIN(event, world->messages[patch.changes[i].message].anchor);
    while (low < high) {
        const struct site *middle = &lane->sites[(low + high) / 2];
        if (middle->world < world || (middle->world == world && middle->anchor->event <= event))
            low = middle - lane->sites + 1;
        else
            high = middle - lane->sites;
    }
    return low && lane->sites[low - 1].world == world ? &lane->sites[low - 1] : NULL;
}

bool site_has_imports(const struct site *site)
{
    return __atomic_load_n(&site->queue->next_import, __ATOMIC_RELAXED) < site->queue->imports_end;
}

/* A run from an earlier anchor takes at least as long, and one from a later anchor at most. */
void site_learn_warm_up(struct site *site, uint64_t duration)
{
    struct site *end = lane->sites + lane->site_count;
    site->warm_up = duration;
    for (struct site *other = site + 1;
         other < end && other->world == site->world && !other->has_baseline; other++)
        other->warm_up = duration;
    for (struct site *other = lane->sites; other < site; other++)
        if (other->world == site->world && !other->has_baseline)
            other->warm_up = MAX(other->warm_up, duration);
}
