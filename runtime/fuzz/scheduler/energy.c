/* Dividing energy among the snapshot points, and charging them for their batches. */
#include "fuzz/scheduler/energy.h"

#define YIELD_SCALE 256

static uint64_t weight_of(const struct point *point)
{
    uint64_t weight = point->place->weight * (YIELD_SCALE + (YIELD_BOOST - 1UL) * point->yield);
    bool is_fruitless = point->inconclusive * INCONCLUSIVE_ODDS > point->runs;
    return point->is_broken ? 0 : is_fruitless ? weight / INCONCLUSIVE_PENALTY : weight;
}

static uint64_t others_percent(void)
{
    return OTHERS_LEAST_PERCENT +
           (OTHERS_MOST_PERCENT - OTHERS_LEAST_PERCENT) * job->others.yield / YIELD_SCALE;
}

bool energy_assign(uint64_t time)
{
    uint64_t totals[2] = {0};
    for (struct point *point = job->points; point < job->points + job->point_count; point++)
        totals[point->place->is_main] += weight_of(point);
    job->has_main = totals[true];
    uint64_t others = !totals[true] ? time : totals[false] ? time * others_percent() / 100 : 0;
    for (struct point *point = job->points; point < job->points + job->point_count; point++) {
        bool is_main = point->place->is_main;
        uint64_t shared = (is_main ? time - others : others) / MICROSECOND;
        point->energy += shared * weight_of(point) * MICROSECOND / MAX(totals[is_main], 1) + 1;
    }
    return totals[false] || totals[true];
}

/* A run of another source is charged at least this, so that they make at most two runs for three
 * of the main input. The quick runs of a small helper process would otherwise outnumber those. */
static uint64_t least_run_cost(const struct point *point)
{
    if (point->place->is_main || !job->main.runs)
        return 0;
    return job->main.time / job->main.runs * 3 * others_percent() / (2 * (100 - others_percent()));
}

static int64_t shortest_batch(const struct point *point)
{
    uint64_t run = MAX(point->warm_up, least_run_cost(point));
    uint64_t most =
        MAX((job_now() - job->start) / BATCH_SHARE_OF_AGE, LEAST_BATCH_TO_WARM_UP_RATIO * run);
    return MAX(SHORTEST_BATCH, MIN(MIN(BATCH_TO_WARM_UP_RATIO * run, most), 2 * LONGEST_ROUND));
}

/* A snapshot point may start a batch with part of the energy and go into debt. Otherwise the many
 * points of a long conversation would all wait for minutes and then become due together. */
bool energy_is_enough(const struct point *point)
{
    bool others_wait =
        job->has_main &&
        100 * job->others.time >= OTHERS_MOST_PERCENT * (job->main.time + job->others.time);
    return (point->place->is_main || !others_wait) && point->energy > 0 &&
           point->energy > shortest_batch(point) * point->threshold / THRESHOLD_SCALE;
}

struct batch energy_begin_batch(struct point *point)
{
    uint64_t start = job_now(), shortest = shortest_batch(point), cost = least_run_cost(point);
    uint64_t time = energy_is_enough(point) ? MAX(point->energy, (int64_t)shortest) : 0;
    point->runs = point->finds = point->inconclusive = 0;
    point->run_limit = cost ? MIN(time / cost + 1, UINT32_MAX) : UINT32_MAX;
    return (struct batch){start, start + shortest, start + time};
}

static uint32_t averaged(uint32_t yield, bool has_found)
{
    return (yield * 3 + (has_found ? YIELD_SCALE : 0)) / 4;
}

void energy_end_batch(struct point *point, uint64_t time)
{
    struct spending *spending = point->place->is_main ? &job->main : &job->others;
    uint64_t cost = MAX(time, point->runs * least_run_cost(point));
    point->energy -= cost;
    point->yield = averaged(point->yield, point->finds);
    job->efforts[point->place->messages[0]].time += time;
    *spending = (struct spending){spending->time + cost, spending->runs + point->runs,
                                  averaged(spending->yield, point->finds)};
}
