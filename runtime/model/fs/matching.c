/* Ranking the transactions that a request matches. */
#include "model/fs/matching.h"

#include "model/fs/requests.h"
#include "model/net/addresses.h"

const struct reply_part *matching_next_unasked(struct matching *p)
{
    const struct dialogue *dialogue = p->dialogue;
    for (; p->next_unasked < dialogue->part_count; p->next_unasked++)
        if (dialogue->parts[p->next_unasked].transaction == NO_TRANSACTION)
            return &dialogue->parts[p->next_unasked];
    return NULL;
}

bool matching_precedes(const struct matching *p, uint32_t transaction,
                       const struct reply_part *part)
{
    const struct dialogue *dialogue = p->dialogue;
    return transaction < dialogue->end_of_own &&
           (!part || dialogue->transactions[transaction].reply < part);
}

/* Lower is better. Where unasked messages mark the time, a reply of the past beats a future one. */
static uint64_t cost_of(struct matching *p, uint32_t transaction)
{
    const struct dialogue *dialogue = p->dialogue;
    enum rank rank = RANK_ELSEWHERE;
    if (transaction == p->turn && transaction < dialogue->end_of_own)
        rank = RANK_IN_TURN;
    else if (dialogue_counts(dialogue) && transaction < p->turn)
        rank = RANK_USED;
    else if (dialogue_counts(dialogue))
        rank = matching_precedes(p, transaction, matching_next_unasked(p)) ? RANK_UNUSED
                                                                           : RANK_ELSEWHERE;
    else if (transaction >= dialogue->first_own && transaction < dialogue->end_of_own)
        rank = p->is_used[transaction - dialogue->first_own] ? RANK_USED : RANK_UNUSED;
    return (uint64_t)rank << 32 | (rank == RANK_USED ? ~transaction : transaction);
}

bool matching_goes_to(const struct transaction *transaction, const struct address *destination)
{
    return !transaction->destination || !destination ||
           address_is_same(transaction->destination, destination);
}

struct match matching_find(struct matching *p, struct bytes sent, bool is_whole,
                           const struct address *destination)
{
    const struct dialogue *dialogue = p->dialogue;
    struct match best = {.rank = RANK_NONE, .size = sent.size};
    uint64_t least = UINT64_MAX;
    for (uint32_t n = 0; n < dialogue->transaction_count && best.rank != RANK_IN_TURN; n++) {
        uint32_t i = (p->turn + n) % dialogue->transaction_count;
        struct bytes id;
        long size = request_match(&dialogue->transactions[i], sent, &id);
        if (size == REQUEST_DIFFERS || (is_whole && (size_t)size != sent.size) ||
            !matching_goes_to(&dialogue->transactions[i], destination))
            continue;
        uint64_t cost = cost_of(p, i);
        if (size == REQUEST_INCOMPLETE && cost >> 32 != RANK_IN_TURN)
            cost = (uint64_t)RANK_NONE << 32;
        if (cost < least)
            least = cost, best = (struct match){i, cost >> 32, id, MAX(size, 0)};
    }
    return best;
}

struct match matching_find_padded(struct matching *p, struct bytes request, uint64_t stale)
{
    struct match best = {.rank = RANK_NONE, .size = request.size};
    uint64_t least = UINT64_MAX, cost;
    for (uint32_t i = 0; i < p->dialogue->transaction_count; i++)
        if (request_differs_in_padding(&p->dialogue->transactions[i], request, stale) &&
            (cost = cost_of(p, i)) < least)
            least = cost, best.transaction = i, best.rank = cost >> 32;
    return best;
}

struct match matching_find_similar(struct matching *p, struct bytes request)
{
    const struct dialogue *dialogue = p->dialogue;
    struct match best = {.rank = RANK_NONE, .size = request.size};
    uint64_t least = UINT64_MAX;
    for (uint32_t i = 0; i < dialogue->transaction_count; i++) {
        long distance = request_distance(&dialogue->framing, &dialogue->transactions[i], request);
        if (distance < 0)
            continue;
        uint64_t cost = cost_of(p, i), rank = cost >> 32;
        cost |= rank == RANK_IN_TURN ? 0 : distance << 40;
        if (cost < least)
            least = cost, best.transaction = i, best.rank = rank;
    }
    return best;
}
