/* Finding the recorded request that a program's request matches. */
#pragma once
#include "include/basics.h"

#define REQUEST_INCOMPLETE (-1)
#define REQUEST_DIFFERS (-2)

/* The size of the request with which the bytes start, if that is the transaction's apart from its
 * id. */
long request_match(const struct transaction *transaction, struct bytes sent, struct bytes *id);

/* These are for peers that count requests. */

/* The size of the first request, or REQUEST_INCOMPLETE. */
long request_size(const struct framing *framing, struct bytes sent);
bool request_gets_no_reply(const struct dialogue *dialogue, struct bytes request);
/* Whether they differ only in a few bytes that in both were left over from earlier writes, as unset
 * padding is. `stale` is as in struct transaction. */
bool request_differs_in_padding(const struct transaction *transaction, struct bytes request,
                                uint64_t stale);
/* How little it is like the transaction's, from 0; REQUEST_DIFFERS if it is of another kind. */
long request_distance(const struct framing *framing, const struct transaction *transaction,
                      struct bytes request);
