/* Choosing the entry for each stage, and keeping each within its share. */
#include "fuzz/executor/stages.h"

#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/executor/attempt.h"
#include "fuzz/executor/colorization.h"
#include "fuzz/executor/deterministic.h"
#include "fuzz/executor/vocabulary.h"
#include "fuzz/feedback/feedback.h"
#include "fuzz/mutators/custom.h"

/* A run whose replacements have filled the list was cut short. The next one passes over those. */
static struct entry *cut_short(const struct point *point)
{
    struct entry *entry = (struct entry *)point->replacements->entry;
    return point->replacements->count == REPLACEMENT_LIMIT && entry->cmplog_runs < CMPLOG_RUNS
               ? entry
               : NULL;
}

static struct entry *next_entry(struct point *point, enum waiting_list i, struct entry *parent)
{
    struct entry *entry = parent->patch.count ? waiting_take(&point->waiting, i) : NULL;
    return entry ?: queue_favours(parent) ? parent : NULL;
}

/* A stage holds up all other entries. So it matters if one is slow, as when it starts a program. */
static bool is_slow(const struct point *point, struct entry *entry)
{
    if (!entry->run_time && entry->patch.count && run_is_possible()) {
        uint64_t start = job_now();
        const struct run *result = run_once(entry->patch, point->timeout);
        entry->run_time = plan->repeatable ? feedback_nominal_time(result) : job_now() - start;
    }
    return point->run_time && entry->run_time > SLOW_ENTRY_RATIO * point->run_time;
}

static bool is_affordable(const struct point *point, struct entry *entry)
{
    return !is_slow(point, entry) ||
           job->slow_entry_time <= (job_now() - job->start) / SLOW_ENTRY_SHARE;
}

static bool is_cmplog_due(struct point *point, const struct entry *parent)
{
    uint64_t share = (job_now() - job->start) / CMPLOG_SHARE;
    return job->cmplog_time <= share + (parent->patch.count ? 0 : CMPLOG_ADVANCE) &&
           (point->replacements =
                point->replacements ?: queue_allocate(sizeof *point->replacements)) &&
           !replacements_are_left(point->replacements);
}

static void run_cmplog(struct point *point, struct entry *entry)
{
    uint64_t start = sys_now();
    bool is_plain = entry->spends_executor || custom_offers(MUTATOR_IS_SOLE);
    const struct entry *logged = is_plain ? entry : colorize(entry, point->timeout);
    entry->spends_executor |= !run_is_possible();
    if (run_is_possible()) {
        entry->cmplog_runs++;
        replacements_gather(point->replacements, point->place, logged, point->timeout);
        point->replacements->entry = entry;
        point->replacements->entry_needs_force = attempt_needs_force(point, entry);
        point->replacements->entry_is_slow = is_slow(point, entry);
    }
    job->cmplog_time += plan->repeatable ? NOMINAL_CMPLOG_RUN : sys_now() - start;
}

void stages_begin(struct point *point, struct entry *parent)
{
    struct entry *entry;
    if (!plan->counter_count)
        return;
    if (!parent->has_vocabulary && is_affordable(point, parent))
        vocabulary_begin(point, parent);
    if (deterministic_is_free(point) &&
        (entry = next_entry(point, WAITING_FOR_DETERMINISTIC, parent)) &&
        !entry->has_deterministic && !is_slow(point, entry))
        deterministic_begin(point, entry);
    if (is_cmplog_due(point, parent) &&
        ((entry = cut_short(point)) ||
         ((entry = next_entry(point, WAITING_FOR_CMPLOG, parent)) && !entry->cmplog_runs)) &&
        is_affordable(point, entry))
        run_cmplog(point, entry);
}

/* The replacements of an entry are cut short if they are unusually slow. */
static void charge_replacement(struct point *point, uint64_t time)
{
    struct replacements *replacements = point->replacements;
    replacements->time_used += time;
    job->slow_entry_time += replacements->entry_is_slow * time;
    if (point->run_time &&
        replacements->time_used > MAX(REPLACEMENT_LIMIT * point->run_time, CMPLOG_ADVANCE))
        replacements->taken = replacements->count;
}

static bool try_any(struct point *point, uint64_t now)
{
    if (deterministic_is_due(point, now))
        return deterministic_try(point), true;
    if (job->replacement_time > (now - job->start) / REPLACEMENT_SHARE + CMPLOG_ADVANCE)
        return false;
    bool has_word = vocabulary_is_due(point);
    if (!has_word && !(point->replacements && replacements_are_left(point->replacements)))
        return false;
    uint64_t start = job_now();
    if (has_word)
        vocabulary_try(point);
    else
        attempt_replacement(point, point->replacements);
    uint64_t time = job_now() - start;
    job->replacement_time += time;
    if (!has_word)
        charge_replacement(point, time);
    return true;
}

bool stages_try(struct point *point, uint64_t now)
{
    point->is_in_stage = true;
    return point->is_in_stage = try_any(point, now);
}
