/* Choosing which messages to mutate. */
#include "fuzz/mutators/candidate.h"

#include "base/arena.h"
#include "base/plan.h"
#include "fuzz/mutators/arguments.h"
#include "fuzz/mutators/custom.h"
#include "fuzz/mutators/input_to_state.h"
#include "fuzz/mutators/havoc.h"
#include "fuzz/mutators/keywords.h"
#include "fuzz/mutators/lengths.h"
#include "fuzz/mutators/switches.h"
#include "model/decoded/encoding.h"

#define WEIGHT_TRIES 4
#define BUFFER_COUNT 2

static uint8_t (*buffers)[MESSAGE_SIZE_LIMIT];

void candidate_start(void)
{
    operators_start_job();
    havoc_start_job();
    buffers = arena_private(BUFFER_COUNT * sizeof *buffers);
}

/* A message of this snapshot point. Prefers one that the parent read, as in a large file. */
static uint32_t any_of_point(const struct parents *b)
{
    if (b->snapshot_point->message_count > 1 && b->parent->target_count) {
        uint32_t index = b->parent->targets[random_below(b->random, b->parent->target_count)];
        if (plan->messages[index].snapshot_point == b->snapshot_point->event)
            return index;
    }
    return b->snapshot_point->messages[random_below(b->random, b->snapshot_point->message_count)];
}

/* Any message that the parent's run read, later inputs included. */
static uint32_t any_target(const struct parents *b)
{
    for (int i = 0; i < WEIGHT_TRIES && b->parent->target_count; i++) {
        uint32_t index = b->parent->targets[random_below(b->random, b->parent->target_count)];
        const struct message *message = &plan->messages[index];
        if (random_below(b->random, WEIGHT_LIMIT) < message->weight &&
            message->snapshot_point >= b->snapshot_point->event)
            return index;
    }
    return b->is_incremental ? b->parent->latest_message : any_of_point(b);
}

static uint32_t any_change(const struct patch *patch, struct random *random)
{
    return patch->changes[random_below(random, patch->count)].message;
}

static uint32_t choose_message(const struct parents *b)
{
    uint32_t roll = random_below(b->random, 8);
    if (!b->parent->patch.count ||
        (b->parent->patch.snapshot_point > b->snapshot_point->event && !b->is_incremental))
        return any_of_point(b);
    if (roll < 2)
        return any_target(b);
    return roll < 3 && !b->is_incremental ? any_change(&b->parent->patch, b->random)
                                          : b->parent->latest_message;
}

/* Finds a message's change, or inserts it in sorted order. NULL if --depth forbids another. */
static struct change *change_for(struct candidate *candidate, uint32_t index)
{
    struct change *changes = candidate->changes;
    uint32_t i = 0, *count = &candidate->patch.count;
    while (i < *count && changes[i].message < index)
        i++;
    if (i < *count && changes[i].message == index)
        return &changes[i];
    if (*count >= MIN(plan->depth, CHANGE_LIMIT))
        return NULL;
    memmove(&changes[i + 1], &changes[i], ((*count)++ - i) * sizeof *changes);
    return &changes[i];
}

/* A seed from a corpus may be larger than the recorded message could grow. */
static uint32_t limit_of(uint32_t index, struct bytes old)
{
    return MIN(MAX(plan->messages[index].limit, MAX(old.size, 1)), MESSAGE_SIZE_LIMIT);
}

static enum operator_kind edit(struct bytes old, struct mutation *m)
{
    bool is_lasting = (size_t)(old.data - *buffers) >= BUFFER_COUNT * sizeof *buffers;
    if (is_lasting && old.size && !below(m, STRUCTURE_ODDS)) {
        enum operator_kind kind = below(m, 2) ? OPERATOR_KEYWORD : OPERATOR_RECORD;
        if (operator_is_worth(kind, m->random) &&
            (kind == OPERATOR_KEYWORD ? keywords_swap : lengths_change_record)(old, m))
            return kind;
    }
    mutate(m);
    bool repairs = is_lasting && m->size != old.size && below(m, 2) &&
                   operator_is_worth(OPERATOR_LENGTHS, m->random);
    return repairs && lengths_repair(old, m) ? OPERATOR_LENGTHS : OPERATOR_HAVOC;
}

/* Only its own mutator may change it, since a breakpoint in the wrong place gives a false crash. */
static bool is_schedule(const struct candidate *candidate, uint32_t index)
{
    return index && index == plan->worlds[candidate->patch.world].schedule_message;
}

static void mutate_message(struct candidate *candidate, const struct parents *b, uint32_t index,
                           uint8_t *buffer)
{
    const struct encoded *encoded = plan->messages[index].encoded;
    if (encoded && plan->messages[encoded->first].weight &&
        !(operator_is_worth(OPERATOR_DECOMPRESSED, b->random) &&
          encoding_is_intact(candidate->patch, index)))
        return mutate_message(candidate, b, encoded->first, buffer);
    struct bytes old = patched_bytes(&candidate->patch, index);
    struct change *change = change_for(candidate, index);
    candidate->mutated_message = index;
    if (!change) {
        if (!b->is_incremental)
            mutate_message(candidate, b, any_change(&candidate->patch, b->random), buffer);
        return;
    }
    if (is_schedule(candidate, index)) {
        struct mutation lines = {buffer, MIN(old.size, MESSAGE_SIZE_LIMIT), .random = b->random};
        memmove(buffer, old.data, lines.size);
        switches_mutate(&lines, b->world, sharing_change_points(b->parent));
        *change = (struct change){buffer, index, lines.size};
        return;
    }
    uint32_t limit = limit_of(index, old);
    bool is_custom = plan->messages[index].flags & MESSAGE_CUSTOM;
    bool is_arguments = index == b->world->argument_message && plan->option_count;
    if (!is_custom && !is_arguments && !random_one_in(b->random, FULL_GROWTH_ODDS))
        limit = MIN(limit, old.size + old.size / 8 + USUAL_GROWTH);
    const struct world *donor_world = &plan->worlds[b->donor->patch.world];
    uint32_t donor_index = donor_world != b->world       ? b->donor->latest_message
                           : random_one_in(b->random, 4) ? any_target(b)
                                                         : index;
    struct mutation mutation = {
        buffer,    MIN(old.size, limit),
        limit,     patched_bytes(&b->donor->patch, donor_index),
        b->random, index == b->parent->latest_message ? b->parent->focus : 0};
    memcpy(buffer, old.data, mutation.size);
    if (is_arguments && !random_one_in(b->random, 4)) {
        arguments_mutate(&mutation);
    } else if (!is_custom) {
        enum operator_kind kind = edit(old, &mutation);
        candidate->kind = encoded ? OPERATOR_DECOMPRESSED : kind;
    } else if (custom_offers(MUTATOR_SPLICE) && random_one_in(b->random, CUSTOM_SPLICE_ODDS)) {
        custom_mutate(&mutation, MUTATOR_SPLICE);
    } else if (custom_offers(MUTATOR_IS_SOLE)) {
        do
            custom_mutate(&mutation, MUTATOR_FUZZ);
        while (random_one_in(b->random, CUSTOM_STACKING_ODDS));
    } else if (random_one_in(b->random, 2) && custom_offers(MUTATOR_FUZZ)) {
        custom_mutate(&mutation, MUTATOR_FUZZ | MUTATOR_POST_PROCESS);
    } else {
        edit(old, &mutation);
        custom_mutate(&mutation, MUTATOR_HAVOC | MUTATOR_POST_PROCESS);
    }
    *change = (struct change){buffer, index, mutation.size};
}

bool candidate_set(struct candidate *candidate, uint32_t index, struct bytes bytes)
{
    struct change *change = is_schedule(candidate, index) ? NULL : change_for(candidate, index);
    if (change)
        *change = (struct change){bytes.data, index, bytes.size};
    return change;
}

/* Drops a message of a socket or pipe, or gives the next one the same bytes, or swaps the two. */
static bool rearrange(struct candidate *candidate, const struct parents *b, uint32_t index)
{
    const struct message *message = &plan->messages[index], *next = message + 1;
    const struct node *node = &plan->nodes[message->node];
    if ((node->kind != NODE_SOCKET && node->kind != NODE_STREAM) ||
        index + 1 == node->first_message + node->message_count || !next->weight ||
        candidate->patch.count + 2 > MIN(plan->depth, CHANGE_LIMIT))
        return false;
    struct bytes first = patched_bytes(&candidate->patch, index);
    struct bytes second = patched_bytes(&candidate->patch, index + 1);
    uint32_t choice = random_below(b->random, 3);
    candidate_set(candidate, index,
                  choice == 0   ? (struct bytes){first.data, 0}
                  : choice == 1 ? first
                                : second);
    if (choice)
        candidate_set(candidate, index + 1, first);
    candidate->mutated_message = index;
    return true;
}

/* Has the peer send one of its messages once more, after this one. Where the world has no place for
 * that, the two are joined. */
static bool insert_message(struct candidate *candidate, const struct parents *b, uint32_t index)
{
    const struct message *message = &plan->messages[index];
    const struct node *node = &plan->nodes[message->node];
    bool has_place = message->inserted && plan->messages[message->inserted].weight;
    if (!has_place && !(node->flags & (NODE_DECRYPTED | NODE_TERMINAL)))
        return false;
    uint32_t other = random_one_in(b->random, 2) ? any_target(b) : index;
    const struct patch *patch =
        b->donor->patch.world == candidate->patch.world ? &b->donor->patch : &candidate->patch;
    struct bytes old = patched_bytes(&candidate->patch, index), new = patched_bytes(patch, other);
    candidate->mutated_message = has_place ? message->inserted : index;
    if (!new.size ||
        (has_place ? 0 : old.size) + new.size > limit_of(candidate->mutated_message, old))
        return false;
    if (!has_place) {
        memcpy((uint8_t *)memcpy(buffers[0], old.data, old.size) + old.size, new.data, new.size);
        return candidate_set(candidate, index, (struct bytes){buffers[0], old.size + new.size});
    }
    if (!candidate_set(candidate, message->inserted, new))
        return false;
    if (random_one_in(b->random, 2))
        mutate_message(candidate, b, message->inserted, buffers[0]);
    return true;
}

void candidate_copy(struct candidate *candidate, const struct patch *parent)
{
    candidate->parent = parent;
    candidate->patch = *parent, candidate->kind = OPERATOR_OTHER, candidate->payload_site = 0;
    candidate->patch.is_seed = candidate->is_wanted = candidate->is_replacement = false;
    candidate->has_new_lengths = candidate->has_operand = false;
    candidate->patch.changes =
        memcpy(candidate->changes, parent->changes, parent->count * sizeof *parent->changes);
}

void candidate_make(struct candidate *candidate, const struct parents *parents)
{
    candidate_copy(candidate, &parents->parent->patch);
    if (!parents->is_incremental && random_one_in(parents->random, REARRANGING_ODDS) &&
        rearrange(candidate, parents, choose_message(parents)))
        return;
    if (!parents->is_incremental && random_one_in(parents->random, INSERTING_ODDS) &&
        operator_is_worth(OPERATOR_INSERTION, parents->random) &&
        insert_message(candidate, parents, choose_message(parents))) {
        candidate->kind = OPERATOR_INSERTION;
        return;
    }
    if (random_one_in(parents->random, SECOND_MESSAGE_ODDS))
        mutate_message(candidate, parents, any_target(parents), buffers[1]);
    mutate_message(candidate, parents, choose_message(parents), buffers[0]);
}

bool candidate_from_replacement(struct candidate *candidate, const struct entry *entry,
                                const struct replacement *replacement, struct random *random)
{
    candidate_copy(candidate, &entry->patch);
    struct bytes old = patched_bytes(&candidate->patch, replacement->message);
    struct mutation m = {buffers[0], old.size, limit_of(replacement->message, old),
                         .random = random};
    memcpy(m.data, old.data, old.size);
    if (custom_offers(MUTATOR_IS_SOLE)) {
        m.donor = old;
        custom_replace(&m, (struct bytes){old.data + replacement->offset, replacement->old_size},
                       (struct bytes){replacement->bytes, replacement->size});
    } else if (resize(&m, replacement->offset, replacement->old_size, replacement->size)) {
        memcpy(m.data + replacement->offset, replacement->bytes, replacement->size);
        if (!replacement->keeps_lengths &&
            lengths_repair_edit(old, &m, replacement->offset, replacement->old_size))
            candidate->has_new_lengths = true;
    } else {
        return false;
    }
    if (plan->messages[replacement->message].flags & MESSAGE_CUSTOM)
        custom_mutate(&m, MUTATOR_POST_PROCESS);
    candidate->mutated_message = replacement->message, candidate->is_replacement = true;
    candidate->payload_site = replacement->site;
    return candidate_set(candidate, replacement->message, (struct bytes){m.data, m.size});
}

uint32_t candidate_focus(const struct candidate *candidate)
{
    if (!candidate->parent)
        return 0;
    struct bytes old = patched_bytes(candidate->parent, candidate->mutated_message);
    struct bytes new = patched_bytes(&candidate->patch, candidate->mutated_message);
    while (old.size && new.size > 1 && old.data[old.size - 1] == new.data[new.size - 1])
        old.size--, new.size--;
    return new.size;
}
