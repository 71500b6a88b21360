/* Trying the whole message, then the halves of what has failed, and so on. */
#include "fuzz/executor/colorization.h"

#include "fuzz/feedback/coverage.h"
#include "fuzz/mutators/candidate.h"
#include "fuzz/scheduler/job.h"

#define SHORTEST_RANGE 4

static uint8_t buffer[LARGEST_TO_COLORIZE];

struct range {
    uint32_t start, end;
};

static bool is_padding(struct bytes old, uint32_t at)
{
    return !old.data[at] ||
           (at >= 2 && old.data[at] == old.data[at - 1] && old.data[at] == old.data[at - 2]);
}

/* False if the range has no padding. Text stays text. */
static bool fill(struct bytes old, struct range range)
{
    bool has_any = false;
    for (uint32_t at = range.start; at < range.end; at++)
        if (is_padding(old, at))
            buffer[at] = 'A' + random_below(&job->random, 26) + ' ' * random_below(&job->random, 2),
            has_any = true;
    return has_any;
}

static uint64_t edges_of(struct patch patch, uint64_t timeout)
{
    return run_has_ended_well(run_once(patch, timeout)) ? coverage_hash(false) : 0;
}

const struct entry *colorize(const struct entry *entry, uint64_t timeout)
{
    static struct entry copy;
    static struct candidate candidate;
    struct bytes old = patched_bytes(&entry->patch, entry->latest_message);
    uint32_t padding = 0, count = 1, runs = 0;
    for (uint32_t at = 0; at < old.size && old.size <= sizeof buffer; at++)
        padding += is_padding(old, at);
    candidate_copy(&candidate, &entry->patch);
    if (padding < LEAST_PADDING || !run_is_possible() ||
        !candidate_set(&candidate, entry->latest_message,
                       (struct bytes){memcpy(buffer, old.data, old.size), old.size}))
        return entry;
    uint64_t end = job_now() + COLORIZATION_TIME, edges = edges_of(entry->patch, timeout);
    struct range ranges[2 * COLORIZATION_RUNS + 1] = {{0, old.size}};
    for (const struct range *each = ranges;
         each < ranges + count && edges && runs < COLORIZATION_RUNS && job_now() < end &&
         run_is_possible();
         each++) {
        uint32_t size = each->end - each->start, middle = each->start + size / 2;
        if (!fill(old, *each) || (runs++, edges_of(candidate.patch, timeout) == edges))
            continue;
        memcpy(buffer + each->start, old.data + each->start, size);
        if (size >= 2 * SHORTEST_RANGE) {
            ranges[count++] = (struct range){each->start, middle};
            ranges[count++] = (struct range){middle, each->end};
        }
    }
    copy = *entry, copy.patch = candidate.patch;
    return &copy;
}
