/* Dropping whole changes, and then cutting parts out of the latest message. */
#include "fuzz/feedback/trimming.h"

#include "base/plan.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/mutators/havoc.h"

/* What was recorded is never too long, and a mutator of the user's may need every byte. */
static struct change *change_to_cut(struct patch patch, uint32_t index)
{
    const struct message *message = &plan->messages[index];
    if (message->flags & MESSAGE_CUSTOM || index == plan->worlds[patch.world].schedule_message ||
        job->cutting_runs * CUTTING_SHARE > job->progress->execs)
        return NULL;
    for (struct change *each = (void *)patch.changes; each < patch.changes + patch.count; each++)
        if (each->message == index && each->size > message->size && each->size <= LARGEST_TO_CUT)
            return each;
    return NULL;
}

bool trimming_begin(struct point *point, const struct candidate *candidate, const struct run *run)
{
    struct patch patch = candidate->patch;
    bool cuts = coverage_has_new_edge() && !candidate->is_wanted &&
                (point->baseline_detaches || !run->has_detached);
    if (job->incremental.is_on ||
        !(patch.count > 1 || (cuts && change_to_cut(patch, candidate->mutated_message))) ||
        !queue_copy(&patch))
        return false;
    point->trim = (struct trim){.patch = patch,
                                .new_coverage = coverage_hash_of_new(),
                                .latest_message = candidate->mutated_message,
                                .focus = candidate_focus(candidate),
                                .untried = patch.count,
                                .cuts = cuts ? CUTS_PER_ENTRY : 0,
                                .misses = MISSED_CUTS};
    return true;
}

static bool is_as_good(const struct trim *trim, struct patch patch, uint64_t timeout)
{
    return run_has_ended_well(run_once(patch, timeout)) &&
           coverage_hash_of_new() == trim->new_coverage;
}

static void try_dropping(struct trim *trim, uint64_t timeout)
{
    struct patch patch = trim->patch;
    struct change fewer[CHANGE_LIMIT];
    uint32_t dropped = --trim->untried;
    bool is_latest = patch.changes[dropped].message == trim->latest_message;
    if (!--patch.count)
        return;
    for (uint32_t i = 0; i < patch.count; i++)
        fewer[i] = patch.changes[i + (i >= dropped)];
    patch.changes = fewer;
    if (!is_as_good(trim, patch, timeout))
        return;
    memcpy((void *)trim->patch.changes, fewer, patch.count * sizeof *fewer);
    trim->patch.count--;
    /* The find was then due to a second message that was mutated along with it. */
    if (is_latest)
        trim->latest_message = fewer[patch.count - 1].message, trim->focus = 0;
}

static void try_cutting(struct trim *trim, struct change *change, uint64_t timeout)
{
    uint8_t buffer[LARGEST_TO_CUT], *kept;
    struct change old = *change, changes[CHANGE_LIMIT];
    struct mutation m = {memcpy(buffer, old.data, old.size), old.size, old.size,
                         .random = &job->random};
    struct patch patch = trim->patch;
    trim->cuts--, trim->misses--;
    mutate_smaller(&m);
    if (m.size == old.size)
        return;
    job->cutting_runs++;
    patch.changes = memcpy(changes, patch.changes, patch.count * sizeof *changes);
    changes[change - trim->patch.changes] = (struct change){buffer, old.message, m.size};
    if (!is_as_good(trim, patch, timeout) || !(kept = queue_allocate(m.size)))
        return;
    uint32_t at = 0;
    while (at < m.size && buffer[at] == old.data[at])
        at++;
    trim->focus -= trim->focus > at ? MIN(trim->focus - at, old.size - m.size) : 0;
    *change = (struct change){memcpy(kept, buffer, m.size), old.message, m.size};
    trim->misses = MISSED_CUTS;
}

bool trimming_step(struct trim *trim, uint64_t timeout)
{
    if (trim->untried)
        return try_dropping(trim, timeout), true;
    struct change *change =
        trim->cuts && trim->misses ? change_to_cut(trim->patch, trim->latest_message) : NULL;
    if (change)
        try_cutting(trim, change, timeout);
    return change;
}
