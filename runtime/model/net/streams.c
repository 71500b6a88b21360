/* Serving the queues of messages. */
#include "model/net/streams.h"

#include <sys/socket.h>

#include "model/sched/wait.h"

static uint64_t random_state PROGRAM_STATE;

static uint32_t index_of(const struct message *message)
{
    return message - model.world->messages;
}

static const struct message *message_at(const struct object *object, uint32_t position)
{
    const struct node *node = object->node;
    bool exists = node && position < node->message_count;
    return exists ? &model.world->messages[node->first_message + position] : NULL;
}

static bool has_packets(const struct object *object)
{
    return object->kind == NODE_SOCKET && object->socket.type != SOCK_STREAM;
}

bool stream_is_connection(const struct object *object)
{
    return object->socket.type == SOCK_STREAM || object->socket.type == SOCK_SEQPACKET;
}

/* A patch drops a message of a stream by making it empty. */
static bool is_dropped(const struct object *object, const struct message *message)
{
    return message->size && !has_packets(object) && !message_bytes(index_of(message)).size;
}

/* Whether the object's next message has arrived. */
static bool has_come(const struct object *object, const struct message *message)
{
    return message->arrival <= model.horizon || object->message_offset || object->early == message;
}

/* Skips dropped messages. One may have been reported as ready, so the next arrives in its place. */
static const struct message *next_message(struct object *object)
{
    const struct message *message;
    while ((message = message_at(object, object->next_message)) && is_dropped(object, message)) {
        object->early = has_come(object, message) ? message + 1 : NULL;
        object->next_message++;
    }
    return message;
}

const struct message *stream_peek(struct object *object)
{
    const struct message *message = next_message(object);
    if (!message || has_come(object, message))
        return message;
    if (message->flags & MESSAGE_AWAITED || tasks_are_many()) {
        wait_for_message(message);
        return NULL;
    }
    /* In the recording the program did not wait for it, so it arrives now. */
    model.horizon = message->arrival;
    model.now = MAX(model.now, message->event->time);
    return message;
}

static bool has_ended(const struct object *object)
{
    const struct message *last = message_at(object, object->next_message - 1);
    if (message_at(object, object->next_message))
        return false;
    if (last && last->flags & MESSAGE_END && !object_has_flag(object, NODE_TERMINAL))
        return !has_packets(object) || stream_is_connection(object);
    return model.hung_up_at && object_has_flag(object, NODE_HANGS_UP);
}

static long read_packet(struct object *object, const struct message *message,
                        struct transfer *transfer)
{
    struct bytes bytes = message_bytes(index_of(message));
    size_t size = MIN(bytes.size, transfer->size);
    transfer_store(transfer, 0, bytes.data, size);
    transfer->full_size = bytes.size;
    object->next_message += !(transfer->flags & MSG_PEEK);
    return transfer->flags & MSG_TRUNC ? bytes.size : size;
}

static long read_bytes(struct object *object, const struct message *message,
                       struct transfer *transfer)
{
    bool wants_all = model.following || (transfer->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    size_t done = 0;
    do {
        struct bytes bytes = message_bytes(index_of(message));
        size_t size = MIN(bytes.size - object->message_offset, transfer->size - done);
        transfer_store(transfer, done, bytes.data + object->message_offset, size);
        done += size;
        if (transfer->flags & MSG_PEEK)
            break;
        object->message_offset += size;
        if (object->message_offset == bytes.size)
            object->next_message++, object->message_offset = 0;
        message = next_message(object);
    } while (wants_all && done < transfer->size && message && !(message->flags & MESSAGE_END));
    return transfer->full_size = done;
}

long stream_read(struct description *description, struct transfer *transfer)
{
    struct object *object = description->object;
    if (object->kind == NODE_SOCKET && stream_is_connection(object) && !object->socket.is_connected)
        return -ENOTCONN;
    if (!transfer->size && !has_packets(object) && !model.following)
        return 0;
    if (transfer->flags & (MSG_OOB | MSG_ERRQUEUE))
        return transfer->flags & MSG_OOB ? -EINVAL : -EAGAIN;
    const struct message *message = model.following ? next_message(object) : stream_peek(object);
    if (!message)
        return model.following || has_ended(object) ? 0
                                                    : io_would_block(description, transfer->flags);
    if (message->flags & MESSAGE_END) {
        object->next_message += !(transfer->flags & MSG_PEEK);
        return message->value;
    }
    message_was_read(index_of(message));
    transfer->message = object->message_offset ? NULL : message;
    return (has_packets(object) ? read_packet : read_bytes)(object, message, transfer);
}

void stream_expect_write(struct object *object)
{
    const struct message *message = object->kind == NODE_SOCKET ? next_message(object) : NULL;
    if (message && message->prompt && message->prompt <= object->socket.bytes_sent &&
        !(message->flags & MESSAGE_END))
        object->early = message;
}

uint64_t stream_waiting(struct object *object)
{
    const struct message *message = stream_peek(object);
    if (message && model_hooks.input)
        model_hooks.input(index_of(message));
    return message ? message_bytes(index_of(message)).size - object->message_offset : 0;
}

struct readiness stream_readiness(struct description *description, bool wants_input)
{
    struct object *object = description->object;
    bool is_socket = object->kind == NODE_SOCKET;
    uint32_t writable = (description->flags & O_ACCMODE) == O_RDONLY ? 0 : POLLOUT;
    if (is_socket && object->socket.listens)
        writable = 0;
    else if (is_socket && stream_is_connection(object) && !object->socket.is_connected)
        return (struct readiness){POLLOUT | POLLHUP, 0};

    const struct message *first = next_message(object), *message = first;
    uint32_t come = object->next_message;
    bool ends = has_ended(object);
    for (; message &&
           (message->arrival <= model.horizon || (message == first && has_come(object, first)));
         message = message_at(object, ++come))
        ends |= message->flags & MESSAGE_END && !object_has_flag(object, NODE_TERMINAL);
    if (message && wants_input)
        wait_for_message(message);
    bool has_data = come > object->next_message && !(first->flags & MESSAGE_END);
    bool is_fifo = S_ISFIFO(object->mode);
    uint32_t events =
        writable | (has_data || (!is_fifo && come > object->next_message) ? POLLIN : 0);
    if (ends && !has_packets(object))
        events |= is_fifo ? POLLHUP : POLLIN | POLLRDHUP;
    return (struct readiness){events, come * 2UL + ends};
}

long random_read(struct object *object, const struct transfer *transfer)
{
    const struct message *message = next_message(object);
    struct transfer recorded = *transfer;
    recorded.flags = MSG_WAITALL;
    size_t done = message ? read_bytes(object, message, &recorded) : 0;
    for (; done < transfer->size; done += sizeof random_state) {
        random_state = hash_step(random_state, done + 1);
        transfer_store(transfer, done, &random_state,
                       MIN(transfer->size - done, sizeof random_state));
    }
    return transfer->size;
}
