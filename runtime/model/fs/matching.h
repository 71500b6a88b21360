/* Choosing the recorded transaction whose reply a request gets. */
#pragma once
#include "include/basics.h"

/* Which of several matching transactions is preferred. */
enum rank {
    RANK_IN_TURN,
    RANK_UNUSED,
    RANK_USED,
    RANK_ELSEWHERE,
    RANK_NONE
};

/* How far a connection has come in its dialogue. */
struct matching {
    const struct dialogue *dialogue;
    bool *is_used;         /* for each of the connection's own transactions */
    uint32_t turn;         /* the transaction that came next in the recording */
    uint32_t next_unasked; /* no part before it is still to come unasked */
};

struct match {
    uint32_t transaction, rank;
    struct bytes id;
    size_t size;
};

static inline bool dialogue_counts(const struct dialogue *dialogue)
{
    return dialogue->unanswered_kinds;
}

/* NULL if there is none left. */
const struct reply_part *matching_next_unasked(struct matching *p);
/* Whether the transaction is an own one whose reply came before this part, which may be NULL. */
bool matching_precedes(const struct matching *p, uint32_t transaction,
                       const struct reply_part *part);
bool matching_goes_to(const struct transaction *transaction, const struct address *destination);
/* For the request with which the bytes start. Its size is 0 if that is not complete yet. */
struct match matching_find(struct matching *p, struct bytes sent, bool is_whole,
                           const struct address *destination);
/* Apart from its padding: see request_differs_in_padding. */
struct match matching_find_padded(struct matching *p, struct bytes request, uint64_t stale);
/* Of the same kind, for a peer that counts requests. */
struct match matching_find_similar(struct matching *p, struct bytes request);
