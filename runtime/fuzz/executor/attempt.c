/* A run with its checksums forced, and the runs that repair them. */
#include "fuzz/executor/attempt.h"

#include "base/arena.h"
#include "fuzz/feedback/checksums.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/feedback/feedback.h"
#include "fuzz/mutators/input_to_state.h"

#define BUFFER_COUNT 4

/* Copies of the messages that are being repaired. */
static struct {
    uint8_t (*buffers)[MESSAGE_SIZE_LIMIT];
    uint32_t used;
} copies;

/* All places are found before any is written, since comparisons may overlap. */
static struct {
    uint32_t count;
    struct match list[OBSERVATION_LIMIT];
} matches;

void attempt_start_job(void)
{
    copies.buffers = arena_private(BUFFER_COUNT * sizeof *copies.buffers);
}

/* A run that starts a process takes a hundred times as long, so such runs get a limited share. */
static bool has_detached_enough(uint64_t detached_time)
{
    return detached_time > (job_now() - job->start) / DETACHED_SHARE + DETACHED_ADVANCE;
}

/* A run that takes a new path before its exit point is made again, to its end. */
static const struct run *run_forced(const struct point *point, const struct candidate *candidate,
                                    bool may_exit, bool *was_forced)
{
    const struct patch *patch = &candidate->patch;
    checksums_begin_run();
    if (may_exit && !point->baseline_detaches && !candidate->has_operand)
        run_limit_detaching(has_detached_enough);
    const struct run *result =
        (may_exit && point->exits_early ? run_to_exit_point : run_once)(*patch, point->timeout);
    run_limit_detaching(NULL);
    *was_forced = checksums_end_run(patch, candidate->mutated_message, result);
    if (!result->has_exited_early || !coverage_is_new() || !run_is_possible())
        return result;
    coverage_keep_partial();
    return run_forced(point, candidate, false, was_forced);
}

static bool write_match(struct candidate *candidate, struct haystack *haystack,
                        const struct match *match)
{
    struct bytes *bytes = &haystack->bytes[match->which];
    size_t size = bytes->size - match->size + match->new_size, end = match->at + match->size;
    uint8_t *copy = (uint8_t *)bytes->data;
    bool is_copy = (size_t)(copy - *copies.buffers) < copies.used * sizeof *copies.buffers;
    if (size > MESSAGE_SIZE_LIMIT || (!is_copy && copies.used == BUFFER_COUNT))
        return false;
    copy = is_copy ? copy : memcpy(copies.buffers[copies.used++], bytes->data, bytes->size);
    memmove(copy + match->at + match->new_size, copy + end, bytes->size - end);
    memcpy(copy + match->at, match->new_bytes, match->new_size);
    *bytes = (struct bytes){copy, size};
    return candidate_set(candidate, haystack->messages[match->which], *bytes);
}

static void drop_start(struct value *value, size_t size)
{
    memmove(value->bytes, value->bytes + size, value->size -= size);
}

/* One observation may hold several digests, if a loop has compared them in a row. */
static bool find_matches(struct haystack *haystack, const struct observation *observation)
{
    int side = checksum_stored_side(observation->checksum);
    struct value stored = observation->values[side], computed = observation->values[!side];
    if (!observation->differs)
        return haystack_has(haystack, &stored), true;
    while (memcmp(stored.bytes, computed.bytes, stored.size) && matches.count < OBSERVATION_LIMIT) {
        struct match *match = &matches.list[matches.count++];
        if (!haystack_find(haystack, &stored, &computed, match) &&
            !haystack_find(haystack, &computed, &stored, match))
            return false;
        drop_start(&stored, match->used), drop_start(&computed, match->used);
    }
    return true;
}

/* Returns the checksum that is not in the input, if any. */
static struct checksum *write_all(struct candidate *candidate, const struct run *result,
                                  struct checksum **written, uint32_t *written_count)
{
    struct haystack haystack;
    uint32_t count;
    matches.count = 0;
    haystack_fill(&haystack, &candidate->patch, candidate->mutated_message, result->targets,
                  result->target_count);
    for (const struct observation *each = checksums_observed(&count); count--; each++) {
        if (!find_matches(&haystack, each))
            return each->checksum;
        if (each->differs && *written_count < OBSERVATION_LIMIT)
            written[(*written_count)++] = each->checksum;
    }
    /* One that changes its size moves the others, which are left to the next run. */
    for (const struct match *each = matches.list; each < matches.list + matches.count; each++)
        if (!write_match(candidate, &haystack, each) || each->size != each->new_size)
            break;
    return NULL;
}

/* Writing an inner checksum spoils an outer one, so this takes a run for each level. Returns the
 * first run that needed no force, or NULL. */
static const struct run *repair(const struct point *point, struct candidate *candidate,
                                const struct run *result)
{
    struct checksum *written[OBSERVATION_LIMIT], *failed = NULL;
    uint32_t count = 0;
    bool was_forced = true, has_find = feedback_wants(point, candidate, result);
    copies.used = 0;
    for (int i = 0; i < REPAIR_RUNS && was_forced && run_is_possible() &&
                    !(failed = write_all(candidate, result, written, &count));
         i++)
        result = run_forced(point, candidate, false, &was_forced);
    if (failed)
        checksum_note_repair(failed, false, has_find);
    while (count-- && !failed && run_is_possible())
        checksum_note_repair(written[count], !was_forced, has_find);
    return was_forced ? NULL : result;
}

/* A forced comparison may be no checksum, and its repair may spoil what the mutation had found.
 * The input then gets a run as it was. */
static const struct run *run_for_real(const struct point *point, struct candidate *candidate,
                                      const struct run *forced)
{
    struct candidate mutated = *candidate;
    const struct run *repaired = repair(point, candidate, forced);
    if (!run_is_possible() || (repaired && feedback_wants(point, candidate, repaired)))
        return repaired;
    *candidate = mutated;
    return run_once(candidate->patch, point->timeout);
}

bool attempt_needs_force(const struct point *point, const struct entry *entry)
{
    bool was_forced = false;
    checksums_choose(NULL);
    if (checksums_are_suspected() && run_is_possible())
        run_forced(point,
                   &(struct candidate){entry->patch, .mutated_message = entry->latest_message},
                   false, &was_forced);
    return was_forced;
}

enum outcome_kind attempt(struct point *point, struct candidate *candidate, bool may_exit)
{
    bool was_forced;
    checksums_choose(candidate->is_replacement ? NULL : &job->random);
    const struct run *result = run_forced(point, candidate, may_exit, &was_forced);
    enum outcome_kind kind = result->outcome.kind;
    const struct run *real = !was_forced ? result
                             : feedback_wants(point, candidate, result) || checksums_await_repair()
                                 ? run_for_real(point, candidate, result)
                                 : NULL;
    /* The operands of a replacement are from a run with no force, which may take another path. */
    if (!real && candidate->has_operand && !candidate->payload_site &&
        point->replacements->entry_needs_force && run_is_possible())
        real = run_once(candidate->patch, point->timeout);
    if (real)
        feedback_evaluate(point, candidate, real);
    else
        feedback_count(point, candidate, result);
    return kind;
}

void attempt_replacement(struct point *point, struct replacements *replacements)
{
    struct candidate candidate;
    struct replacement replacement = *replacements_take(replacements);
    /* What was taken for a length may be none, so there is a second try that leaves it alone. */
    while (
        candidate_from_replacement(&candidate, replacements->entry, &replacement, &job->random)) {
        candidate.has_operand = true;
        if (attempt(point, &candidate, !replacement.needs_whole_run) == OUTCOME_TIMEOUT)
            return replacements_give_up(&replacement);
        if (!candidate.has_new_lengths || point->trim.patch.count || !run_is_possible() ||
            job_is_over())
            return;
        replacement.keeps_lengths = true;
    }
}
