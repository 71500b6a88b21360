/* Serving the queues of messages in their recorded order. */
#include "model/fs/recorded.h"

#include <sys/socket.h>

#include "model/sched/tasks.h"
#include "model/sched/wait.h"

#define PROMPT_PATIENCE (100 * MILLISECOND)

struct stream *stream_of_node(uint32_t index)
{
    struct node_state *state = node_state(index);
    return state->stream = state->stream ?: NEW(struct stream, .node = &plan->nodes[index]);
}

struct stream *stream_of(const struct node *node)
{
    return node ? stream_of_node(node - plan->nodes) : NEW(struct stream, .node = NULL);
}

static uint32_t index_of(const struct message *message)
{
    return message - plan->messages;
}

static const struct message *message_at(const struct stream *stream, uint32_t position)
{
    const struct node *node = stream->node;
    bool exists = node && position < node->message_count;
    return exists ? &plan->messages[node->first_message + position] : NULL;
}

bool stream_has_packets(const struct stream *stream)
{
    return stream->node && stream->node->kind == NODE_SOCKET && stream->node->type != SOCK_STREAM;
}

/* A patch drops a message of a stream by making it empty. */
static bool is_dropped(const struct stream *stream, const struct message *message)
{
    return message->size && !stream_has_packets(stream) && !message_bytes(index_of(message)).size;
}

/* Whether the stream's next message has arrived. */
static bool has_come(const struct stream *stream, const struct message *message)
{
    return message->arrival <= kernel.horizon || stream->offset || stream->early == message;
}

/* Skips dropped messages. One may have been reported as ready, so the next arrives in its place. */
static const struct message *next_message(struct stream *stream)
{
    const struct message *message;
    if (stream->inserted)
        return stream->inserted;
    for (; (message = message_at(stream, stream->next)); stream->next++) {
        if (message->flags & MESSAGE_OWN)
            continue;
        if (!is_dropped(stream, message))
            break;
        stream->early = has_come(stream, message) ? message + 1 : NULL;
    }
    return message;
}

static void move_past(struct stream *stream, const struct message *message)
{
    bool inserts = message->inserted && message_bytes(message->inserted).size;
    stream->inserted = inserts ? &plan->messages[message->inserted] : NULL;
    stream->next += !inserts, stream->insertions += inserts, stream->offset = 0;
}

void stream_arrive(const struct message *message)
{
    kernel.horizon = MAX(kernel.horizon, message->arrival);
    kernel.now = MAX(kernel.now, message->time);
}

const struct message *stream_peek(struct stream *stream)
{
    const struct message *message = next_message(stream);
    current_task->wait.is_for_outside = true;
    if (!message || has_come(stream, message))
        return message;
    if (message->flags & MESSAGE_AWAITED || tasks_are_many()) {
        wait_for_message(message);
        return NULL;
    }
    /* In the recording the program did not wait for it, so it arrives now. */
    stream_arrive(message);
    return message;
}

bool stream_is_changed(const struct node *node)
{
    if (plan->gives_any_reply)
        return true;
    for (uint32_t i = 0; i < model_patch.count; i++)
        if (plan->nodes[plan->messages[model_patch.changes[i].message].node].peer_number ==
            node->peer_number)
            return true;
    return false;
}

bool stream_matches_requests(const struct stream *stream)
{
    return stream->node && stream->node->dialogue && kernel.has_begun && !plan->gives_any_reply;
}

/* Whether what has been sent lets the message at this position come. */
static bool is_due(const struct stream *stream, uint32_t position)
{
    if (!stream_matches_requests(stream))
        return true;
    const struct dialogue *dialogue = stream->node->dialogue;
    return dialogue->needs[position] <= stream->bytes_sent ||
           (!dialogue->unanswered_kinds && stream_is_changed(stream->node));
}

bool stream_is_held_up(struct stream *stream)
{
    return next_message(stream) && !stream->inserted && !is_due(stream, stream->next);
}

bool stream_has_come(struct stream *stream)
{
    const struct message *message = next_message(stream);
    return message && has_come(stream, message);
}

bool stream_is_closed(const struct stream *stream)
{
    const struct message *last = message_at(stream, stream->next - 1);
    if (!last || !(last->flags & MESSAGE_END) || message_at(stream, stream->next) ||
        node_has(stream->node, NODE_TERMINAL))
        return false;
    return !stream_has_packets(stream) || stream->node->type == SOCK_SEQPACKET;
}

static bool has_ended(const struct stream *stream)
{
    if (message_at(stream, stream->next))
        return false;
    if (stream_is_closed(stream))
        return true;
    return kernel.hung_up_at && (!stream->node || node_has(stream->node, NODE_HANGS_UP));
}

static long read_packet(struct stream *stream, const struct message *message,
                        const struct transfer *transfer, size_t *full_size)
{
    struct bytes bytes = message_bytes(index_of(message));
    size_t size = MIN(bytes.size, transfer->size);
    transfer_store(transfer, 0, bytes.data, size);
    *full_size = bytes.size;
    if (!(transfer->flags & MSG_PEEK))
        move_past(stream, message);
    return transfer->flags & MSG_TRUNC ? bytes.size : size;
}

static size_t read_bytes(struct stream *stream, const struct transfer *transfer)
{
    bool wants_all = (transfer->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    size_t done = 0;
    for (const struct message *message; done < transfer->size && (message = next_message(stream)) &&
                                        !(message->flags & MESSAGE_END);) {
        if (done && !stream->inserted && !is_due(stream, stream->next))
            break;
        struct bytes bytes = message_bytes(index_of(message));
        size_t size = MIN(bytes.size - stream->offset, transfer->size - done);
        transfer_store(transfer, done, bytes.data + stream->offset, size);
        done += size;
        stream->offset += transfer->flags & MSG_PEEK ? 0 : size;
        if (stream->offset == bytes.size)
            move_past(stream, message);
        if (!wants_all)
            break;
    }
    return done;
}

void stream_skip(struct stream *stream, uint64_t size)
{
    struct transfer nowhere = transfer_of_kernel(NULL, size);
    nowhere.flags = MSG_WAITALL;
    read_bytes(stream, &nowhere);
}

long recorded_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt)
{
    const struct message *message = stream_peek(stream);
    if (!message)
        return has_ended(stream) ? 0 : -EAGAIN;
    if (message->flags & MESSAGE_END) {
        stream->next += !(transfer->flags & MSG_PEEK);
        return message->value;
    }
    message_was_read(index_of(message));
    receipt->message = stream->offset ? NULL : message;
    if (stream_has_packets(stream))
        return read_packet(stream, message, transfer, &receipt->full_size);
    transfer_limit(transfer);
    return receipt->full_size = read_bytes(stream, transfer);
}

uint64_t stream_due_time(const struct message *message)
{
    bool is_early = message->prompt && stream_of_node(message->node)->bytes_sent < message->prompt;
    return message->time + (is_early ? PROMPT_PATIENCE : 0);
}

void stream_expect_write(struct stream *stream)
{
    const struct message *message = stream->replies ? NULL : next_message(stream);
    if (message && message->prompt && message->prompt <= stream->bytes_sent &&
        !(message->flags & MESSAGE_END))
        stream->early = message;
}

uint64_t recorded_waiting(struct stream *stream)
{
    const struct message *message = stream_peek(stream);
    if (message && kernel.hooks->input)
        kernel.hooks->input(index_of(message));
    if (!message)
        wait_not();
    return message ? message_bytes(index_of(message)).size - stream->offset : 0;
}

struct readiness recorded_readiness(struct stream *stream, uint32_t wanted)
{
    const struct message *first = next_message(stream), *message = first;
    uint32_t come = stream->next;
    bool ends = has_ended(stream);
    for (;
         message && (message == first ? has_come(stream, first)
                                      : message->arrival <= kernel.horizon && is_due(stream, come));
         message = message_at(stream, ++come))
        ends |= message->flags & MESSAGE_END && !node_has(stream->node, NODE_TERMINAL);
    if (wanted & (READABLE | POLLRDHUP)) {
        current_task->wait.is_for_outside = true;
        wait_for_message(message && message->arrival > kernel.horizon ? message : NULL);
    }
    uint32_t events = come > stream->next && !(ends && first->flags & MESSAGE_END) ? READABLE : 0;
    return (struct readiness){events | (ends ? POLLHUP : 0),
                              (come + stream->insertions) * 2UL + ends};
}

long stream_read_random(struct stream *stream, const struct transfer *transfer)
{
    struct transfer recorded = *transfer;
    recorded.flags = MSG_WAITALL;
    for (size_t done = read_bytes(stream, &recorded); done < transfer->size;
         done += sizeof kernel.random) {
        kernel.random = hash_step(kernel.random, done + 1);
        transfer_store(transfer, done, &kernel.random,
                       MIN(transfer->size - done, sizeof kernel.random));
    }
    return transfer->size;
}
