/* The stage's share of the time. */
#include "fuzz/executor/injecting.h"

#include "base/plan.h"
#include "fuzz/executor/attempt.h"
#include "fuzz/mutators/payloads.h"
#include "model/hooks.h"

static struct entry **most_urgent(struct point *point)
{
    for (int i = 0; i < PAYLOAD_QUEUES; i++)
        if (point->to_inject[i])
            return &point->to_inject[i];
    return NULL;
}

bool injecting_is_due(struct point *point, uint64_t now)
{
    return point->payloads &&
           job->payload_time <= (now - job->start) / PAYLOAD_SHARE + PAYLOAD_ADVANCE &&
           (most_urgent(point) || replacements_are_left(point->payloads));
}

static void begin_search(void)
{
    input_begin();
    model_hooks.sink = payloads_on_call;
}

static void find_payloads(struct point *point)
{
    struct entry **list = most_urgent(point), *entry = *list;
    *list = entry->older;
    input_prepare(point->payloads, point->place, entry);
    run_in_scratch_fork(entry->patch, point->timeout * CMPLOG_SLOWDOWN, begin_search);
    job->nominal_time += plan->repeatable ? NOMINAL_TREE : 0;
}

void injecting_try(struct point *point)
{
    uint64_t start = job_now();
    if (replacements_are_left(point->payloads))
        attempt_replacement(point, point->payloads);
    else
        find_payloads(point);
    job->payload_time += job_now() - start;
}
