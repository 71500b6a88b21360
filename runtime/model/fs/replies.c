/* Choosing what a peer says next. */
#include "model/fs/replies.h"

#include <sys/socket.h>

#include "base/bytes.h"
#include "model/fs/deliveries.h"
#include "model/fs/matching.h"
#include "model/fs/requests.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

/* A program that retries until it gets another answer would never stop. */
#define REPEAT_LIMIT 4096
#define RECONNECT_LIMIT 1024
#define LOSS_TIME (10 * MILLISECOND)
#define PENDING_LIMIT (64UL << 20)
/* Keeps the stamps of readiness apart from those that the stream gave before. */
#define FIRST_STAMP (1UL << 40)

struct replies {
    struct matching at;
    struct deliveries queue;
    const struct message *end; /* the close or the error that comes after the queue */
    uint8_t *buffer;
    size_t capacity;
    struct bytes pending;  /* in the buffer: what has been sent and is not answered yet */
    const uint8_t *latest; /* where the latest write starts in the buffer */
    uint8_t *earlier; /* if the peer counts requests: the writes before it, one over the other */
    uint32_t next_played; /* a part */
    uint32_t repeats;
    uint64_t asked_at;
    /* If the peer counts requests: how many it has had, how many more than in the recording that
     * is, and the latest count that it has told. */
    uint32_t count, drift, told;
    bool is_stuck;   /* at a request without a reply, which later replies must not overtake */
    bool is_playing; /* a changed peer says the rest of what it said, whatever is asked */
    bool has_ended;
};

bool replies_are_owed(const struct stream *stream)
{
    const struct dialogue *dialogue = stream->node->dialogue;
    for (const struct reply_part *part = dialogue->parts;
         part < dialogue->parts + dialogue->part_count; part++)
        if (part->message == stream->node->first_message + stream->next &&
            part->bytes.offset + part->bytes.size > stream->offset &&
            part->transaction != NO_TRANSACTION &&
            dialogue->transactions[part->transaction].end <= stream->bytes_sent)
            return true;
    return false;
}

static void report(const struct stream *stream, enum served_kind kind, uint32_t message)
{
    deliveries_report(stream, (struct served){.kind = kind, .message = message}, (struct bytes){0});
}

static struct delivery *give(struct replies *r, const struct reply_part *part, struct bytes id,
                             uint32_t count)
{
    const struct message *message = &plan->messages[part->message];
    wait_wake_all();
    if (message->flags & MESSAGE_END)
        return r->end = message, r->queue.added++, NULL;
    r->told = count;
    return deliveries_add(&r->queue, message, part, id, count);
}

static void give_unasked(struct replies *r, const struct reply_part *part)
{
    int32_t count = part->count + r->drift;
    give(r, part, (struct bytes){0}, MIN(MAX(count, (int32_t)r->told), (int32_t)r->count));
    r->at.next_unasked++;
    while (dialogue_counts(r->at.dialogue) && matching_precedes(&r->at, r->at.turn, part))
        r->at.turn++;
}

static void answer(struct replies *r, struct match match)
{
    const struct dialogue *dialogue = r->at.dialogue;
    const struct transaction *transaction = &dialogue->transactions[match.transaction];
    const struct reply_part *part = transaction->reply, *unasked;
    r->repeats += match.rank > RANK_UNUSED;
    if (match.rank <= RANK_UNUSED && dialogue_counts(dialogue) && part) {
        r->drift = r->count - transaction->count;
        while ((unasked = matching_next_unasked(&r->at)) && unasked < part)
            give_unasked(r, unasked);
        stream_arrive(&plan->messages[part->message]);
    }
    if (match.rank <= RANK_UNUSED) {
        r->at.is_used[match.transaction - dialogue->first_own] = true;
        for (r->at.turn = match.transaction + 1;
             r->at.turn < dialogue->end_of_own && r->at.is_used[r->at.turn - dialogue->first_own];)
            r->at.turn++;
    }
    for (; part; part = part->next ? part + part->next : NULL)
        give(r, part, match.id, r->count);
}

static bool is_answerable(const struct replies *r, struct match match)
{
    return match.rank <= RANK_UNUSED || (match.rank != RANK_NONE && r->repeats < REPEAT_LIMIT);
}

static uint64_t stale_bytes(const struct replies *r, struct bytes request)
{
    uint64_t stale = 0, offset = request.data - r->latest;
    for (size_t i = 0; r->earlier && offset < BUFFER_WATCHED - 64 && i < MIN(request.size, 64); i++)
        stale |= (uint64_t)(request.data[i] == r->earlier[offset + i]) << i;
    return stale;
}

/* Each of these takes the first request, and returns its size: 0 if it has to stay. */

static size_t take_counted(struct stream *stream, struct bytes sent)
{
    struct replies *r = stream->replies;
    long size = request_size(&r->at.dialogue->framing, sent);
    if (size < 0)
        return 0;
    sent.size = size;
    if (request_gets_no_reply(r->at.dialogue, sent))
        return r->count++, size;
    struct match match = matching_find(&r->at, sent, true, NULL);
    if (match.rank == RANK_NONE)
        match = matching_find_padded(&r->at, sent, stale_bytes(r, sent));
    if (match.rank > RANK_UNUSED && stream_is_changed(stream->node)) {
        struct match similar = matching_find_similar(&r->at, sent);
        if (similar.rank == RANK_IN_TURN || match.rank == RANK_NONE)
            match = similar;
        if (match.rank == RANK_NONE)
            return r->count++, size;
    }
    if ((r->is_stuck = !is_answerable(r, match)))
        return 0;
    r->count++;
    return answer(r, match), size;
}

static size_t take(struct stream *stream, struct bytes sent, const struct address *destination)
{
    struct replies *r = stream->replies;
    const struct dialogue *dialogue = r->at.dialogue;
    if (dialogue_counts(dialogue) &&
        !(matching_precedes(&r->at, r->at.turn, NULL) && !dialogue->transactions[r->at.turn].count))
        return take_counted(stream, sent);
    struct match match = matching_find(&r->at, sent, stream_has_packets(stream), destination);
    /* A changed peer prefers going on to repeating itself. */
    bool goes_on =
        match.rank == RANK_NONE || (match.rank > RANK_UNUSED && r->at.turn < dialogue->end_of_own);
    if (!match.size)
        return 0;
    if (goes_on && stream_is_changed(stream->node))
        return r->is_playing = true, r->is_stuck = false, wait_wake_all(), sent.size;
    if ((r->is_stuck = !is_answerable(r, match)))
        return 0;
    return answer(r, match), match.size;
}

static void take_pending(struct stream *stream, const struct address *destination)
{
    struct replies *r = stream->replies;
    for (size_t size; r->pending.size && (size = take(stream, r->pending, destination));)
        r->pending = bytes_from(r->pending, size);
}

/* Makes room at the end of the pending bytes. */
static uint8_t *extend(struct replies *r, size_t size)
{
    size_t needed = r->pending.size + size;
    if (needed > PENDING_LIMIT)
        kernel_fail(INCONCLUSIVE);
    if (needed > r->capacity) {
        uint8_t *larger = kernel_allocate_block(2 * needed);
        memcpy(larger, r->pending.data, r->pending.size);
        if (r->buffer)
            kernel_free_block(r->buffer, r->capacity);
        r->pending.data = r->buffer = larger, r->capacity = 2 * needed;
    }
    if (r->pending.data != r->buffer)
        r->pending.data = memmove(r->buffer, r->pending.data, r->pending.size);
    r->pending.size = needed;
    return r->buffer + needed - size;
}

/* Queues what is unread of the replies to the requests so far. */
static void give_what_is_owed(struct stream *stream)
{
    struct replies *r = stream->replies;
    const struct dialogue *dialogue = r->at.dialogue;
    const struct reply_part *part = dialogue->parts, *end = part + dialogue->part_count;
    uint32_t next = stream->node->first_message + stream->next + !!stream->inserted;
    size_t offset = stream->inserted ? 0 : stream->offset;
    for (; part < end && part->message < next; part++)
        r->told = MAX(r->told, part->count);
    for (; part < end && offset && part->message == next &&
           deliveries_moved(&plan->messages[next], part->bytes.offset + part->bytes.size) <= offset;
         part++)
        r->told = MAX(r->told, part->count);
    if (stream->inserted)
        deliveries_add(&r->queue, stream->inserted, NULL, (struct bytes){0}, 0)->offset =
            stream->offset;
    size_t start = offset ? deliveries_moved(&plan->messages[next], part->bytes.offset) : 0;
    if (start < offset) {
        give(r, part, (struct bytes){0}, part->count)->offset = offset - start;
        part++;
    }
    r->at.next_unasked = r->next_played = part - dialogue->parts;
    for (const struct reply_part *unasked; part < end; part++) {
        if (part->transaction >= r->at.turn)
            continue;
        for (; (unasked = matching_next_unasked(&r->at)) && unasked < part; r->at.next_unasked++)
            give(r, unasked, (struct bytes){0}, unasked->count);
        give(r, part, (struct bytes){0}, part->count);
    }
}

static struct replies *replies_new(struct stream *stream)
{
    const struct dialogue *dialogue = stream->node->dialogue;
    bool *is_used = kernel_allocate(dialogue->end_of_own - dialogue->first_own + 1);
    return stream->replies = NEW(struct replies, .at = {dialogue, is_used, dialogue->first_own, 0},
                                 .queue = {.stream = stream});
}

void replies_start(struct stream *stream)
{
    struct replies *r = replies_new(stream);
    const struct dialogue *dialogue = r->at.dialogue;
    size_t answered = 0, sent = MIN(stream->bytes_sent, dialogue->sent_size);
    deliveries_report(stream,
                      (struct served){.kind = SERVED_START,
                                      .message = stream->inserted
                                                     ? stream->inserted - plan->messages
                                                     : stream->node->first_message + stream->next,
                                      .offset = stream->offset},
                      (struct bytes){0});
    for (; r->at.turn < dialogue->end_of_own && dialogue->transactions[r->at.turn].end <= sent;
         r->at.turn++) {
        r->at.is_used[r->at.turn - dialogue->first_own] = true;
        answered = dialogue->transactions[r->at.turn].end,
        r->count = dialogue->transactions[r->at.turn].count;
    }
    give_what_is_owed(stream);
    memcpy(extend(r, sent - answered), dialogue->sent + answered, sent - answered);
    take_pending(stream, NULL);
}

struct stream *replies_connect_again(const struct node *node)
{
    if (!node->dialogue || stream_is_changed(node) ||
        stream_of(node)->reconnections++ >= RECONNECT_LIMIT)
        return NULL;
    struct stream *stream = NEW(struct stream, .node = node);
    replies_new(stream);
    report(stream, SERVED_OPEN, 0);
    return stream;
}

static bool is_next_datagram(const struct stream *stream, size_t size,
                             const struct address *destination)
{
    const struct dialogue *dialogue = stream->node->dialogue;
    uint32_t index = dialogue->first_own + stream->writes;
    return index < dialogue->end_of_own && dialogue->transactions[index].size == size &&
           matching_goes_to(&dialogue->transactions[index], destination);
}

static bool is_as_recorded(const struct stream *stream, const struct transfer *transfer,
                           const struct address *destination)
{
    const struct dialogue *dialogue = stream->node->dialogue;
    uint8_t bytes[PAGE];
    if (stream->bytes_sent + transfer->size > dialogue->sent_size ||
        (stream_has_packets(stream) && !is_next_datagram(stream, transfer->size, destination)))
        return false;
    for (size_t done = 0; done < transfer->size; done += sizeof bytes) {
        size_t size = MIN(sizeof bytes, transfer->size - done);
        transfer_fetch(transfer, done, bytes, size);
        if (memcmp(bytes, dialogue->sent + stream->bytes_sent + done, size))
            return false;
    }
    return true;
}

void replies_hear(struct stream *stream, const struct transfer *transfer,
                  const struct address *destination)
{
    if (!stream->replies) {
        if (!stream_matches_requests(stream) || stream_is_closed(stream) ||
            is_as_recorded(stream, transfer, destination))
            return;
        replies_start(stream);
    }
    struct replies *r = stream->replies;
    /* A datagram may have been lost, but only a program that has waited for its reply knows. */
    if (r->is_stuck && stream->node->type == SOCK_DGRAM && kernel.now > r->asked_at + LOSS_TIME)
        r->is_stuck = false, r->pending.size = 0;
    if (r->is_playing || r->has_ended || r->is_stuck)
        return;
    r->asked_at = kernel.now;
    uint8_t *latest = extend(r, transfer->size);
    transfer_fetch(transfer, 0, latest, transfer->size);
    r->latest = latest;
    /* A peer that is still asked has not closed yet. */
    if (stream->node->type != SOCK_DGRAM)
        r->end = NULL;
    take_pending(stream, destination);
    if (dialogue_counts(r->at.dialogue)) {
        r->earlier = r->earlier ?: kernel_allocate(BUFFER_WATCHED);
        memcpy(r->earlier, latest, MIN(transfer->size, BUFFER_WATCHED));
    }
    if (r->is_stuck)
        report(stream, SERVED_SILENCE, 0);
}

/* The next part that comes by itself, with time. */
static const struct reply_part *next_timed(struct replies *r)
{
    const struct dialogue *dialogue = r->at.dialogue;
    if (!r->is_playing)
        return r->is_stuck ? NULL : matching_next_unasked(&r->at);
    for (; r->next_played < dialogue->part_count; r->next_played++) {
        const struct reply_part *part = &dialogue->parts[r->next_played];
        if (part->transaction == NO_TRANSACTION
                ? r->next_played >= r->at.next_unasked
                : !r->at.is_used[part->transaction - dialogue->first_own])
            return part;
    }
    return NULL;
}

/* Queues what has arrived, and returns the message that is to arrive next, if any. */
static const struct message *catch_up(struct replies *r)
{
    for (const struct reply_part *part; (part = next_timed(r));) {
        if (plan->messages[part->message].arrival > kernel.horizon)
            return &plan->messages[part->message];
        if (r->is_playing)
            give(r, part, (struct bytes){0}, part->count), r->next_played++;
        else
            give_unasked(r, part);
    }
    return NULL;
}

/* For a read. Whether there are bytes. */
static bool has_bytes(struct replies *r)
{
    const struct message *next = catch_up(r);
    current_task->wait.is_for_outside = true;
    if (deliveries_first(&r->queue) || r->end || !next)
        return r->queue.first;
    bool is_next = r->is_playing || !matching_precedes(&r->at, r->at.turn, next_timed(r));
    if (!is_next || next->flags & MESSAGE_AWAITED || tasks_are_many())
        return wait_for_message(next), false;
    stream_arrive(next);
    return has_bytes(r);
}

/* A peer that owes a reply does not hang up, since a correct program need not expect that. */
static bool has_hung_up(const struct stream *stream)
{
    struct replies *r = stream->replies;
    if (r->has_ended || r->pending.size || next_timed(r) || stream_has_packets(stream))
        return r->has_ended;
    return stream->is_shut ||
           (kernel.hung_up_at && node_has((stream->carrier ?: stream)->node, NODE_HANGS_UP));
}

long replies_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt)
{
    struct replies *r = stream->replies;
    if (has_bytes(r))
        return deliveries_read(&r->queue, transfer, receipt);
    const struct message *end = r->end;
    if (!end && !has_hung_up(stream))
        return -EAGAIN;
    if (!r->has_ended && (end || stream->is_shut))
        report(stream, SERVED_END, end ? end - plan->messages : 0);
    if (!(transfer->flags & MSG_PEEK))
        r->end = NULL, r->has_ended = stream->node->type != SOCK_DGRAM;
    return end ? end->value : 0;
}

uint64_t replies_waiting(struct stream *stream)
{
    return has_bytes(stream->replies) ? deliveries_waiting(&stream->replies->queue) : 0;
}

struct readiness replies_readiness(struct stream *stream, uint32_t wanted)
{
    struct replies *r = stream->replies;
    const struct message *next = catch_up(r);
    bool is_readable = deliveries_first(&r->queue);
    bool ends = r->end || has_hung_up(stream);
    if (wanted & (READABLE | POLLRDHUP)) {
        current_task->wait.is_for_outside = true;
        wait_for_message(next);
    }
    return (struct readiness){(is_readable ? READABLE : 0) | (ends ? POLLHUP : 0),
                              FIRST_STAMP + r->queue.added * 2UL + ends};
}
