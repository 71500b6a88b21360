/* Writing ids and counters into replies, and handing them to the program. */
#include "model/fs/deliveries.h"

#include <sys/socket.h>

#include "base/bytes.h"
#include "base/numbers.h"
#include "base/report.h"

static struct bytes bytes_of(const struct message *message)
{
    return message_bytes(message - plan->messages);
}

void deliveries_report(const struct stream *stream, struct served served, struct bytes data)
{
    struct report report = {.kind = REPORT_SERVED, .size = sizeof served + data.size};
    if (!plan->lists_served)
        return;
    served.connection = (uint64_t)stream, served.bytes_sent = stream->bytes_sent;
    served.node = stream->node - plan->nodes, served.horizon = kernel.horizon;
    report_write(&report, sizeof report);
    report_write(&served, sizeof served);
    report_write(data.data, data.size);
}

/* What both end with has moved, and the rest has stayed. */
size_t deliveries_moved(const struct message *message, size_t offset)
{
    struct bytes new = bytes_of(message);
    size_t old_end = message->size, new_end = new.size;
    if (!offset || old_end == new_end)
        return offset;
    while (old_end > offset && new_end && message->data[old_end - 1] == new.data[new_end - 1])
        old_end--, new_end--;
    return old_end == offset ? new_end : MIN(offset, new_end);
}

static struct bytes content_of(const struct delivery *delivery)
{
    const struct message *message = delivery->message;
    struct bytes whole = bytes_of(message);
    if (!delivery->part)
        return whole;
    struct span span = delivery->part->bytes;
    whole.size = span.offset + span.size == message->size
                     ? whole.size
                     : deliveries_moved(message, span.offset + span.size);
    return bytes_from(whole, deliveries_moved(message, span.offset));
}

struct delivery *deliveries_add(struct deliveries *queue, const struct message *message,
                                const struct reply_part *part, struct bytes id, uint32_t count)
{
    struct delivery *new = kernel_allocate_block(sizeof *new);
    *new = (struct delivery){.message = message, .part = part, .count = count, .id_size = id.size};
    memcpy(new->id, id.data, id.size);
    *(queue->first ? &queue->last->next : &queue->first) = new;
    queue->added++;
    return queue->last = new;
}

static size_t room_for(const struct delivery *delivery, size_t size)
{
    return size + NUMBER_LIMIT + (delivery->part ? delivery->part->id_count : 0) * ID_LIMIT;
}

/* The message that a patch has inserted after it takes its place. */
static void pop(struct deliveries *queue)
{
    struct delivery *old = queue->first;
    const struct message *message = old->message;
    bool is_last = !old->part || old->part->bytes.offset + old->part->bytes.size == message->size;
    if (old->data)
        kernel_free_block(old->data, room_for(old, content_of(old).size));
    if (is_last && message->inserted && message_bytes(message->inserted).size) {
        *old = (struct delivery){.next = old->next, .message = &plan->messages[message->inserted]};
        queue->added++;
        return;
    }
    queue->first = old->next;
    kernel_free_block(old, sizeof *old);
}

struct delivery *deliveries_first(struct deliveries *queue)
{
    while (queue->first && !stream_has_packets(queue->stream) && !content_of(queue->first).size)
        pop(queue);
    return queue->first;
}

/* Copies up to a field, and then its new value. A field that the patch has changed is left so. */
static void replace(struct delivery *delivery, struct bytes *rest, struct span field,
                    struct bytes value)
{
    const struct message *message = delivery->message;
    const uint8_t *place = bytes_of(message).data + deliveries_moved(message, field.offset);
    if (place < rest->data || place + field.size > rest->data + rest->size ||
        memcmp(place, message->data + field.offset, field.size))
        return;
    memcpy(delivery->data + delivery->size, rest->data, place - rest->data);
    delivery->size += place - rest->data;
    if (value.data == delivery->id && !delivery->first_id.size)
        delivery->first_id = (struct span){delivery->size, value.size};
    memcpy(delivery->data + delivery->size, value.data, value.size);
    delivery->size += value.size;
    *rest = bytes_from(*rest, place + field.size - rest->data);
}

static void make_data(const struct dialogue *dialogue, struct delivery *delivery)
{
    const struct reply_part *part = delivery->part;
    struct bytes rest = content_of(delivery);
    uint8_t number[NUMBER_LIMIT];
    if (delivery->data)
        return;
    delivery->data = kernel_allocate_block(room_for(delivery, rest.size));
    for (uint32_t i = 0; delivery->id_size && i < part->id_count; i++)
        replace(delivery, &rest, part->ids[i], (struct bytes){delivery->id, delivery->id_size});
    if (part && part->counter.size) {
        bool is_padded = number_is_binary(dialogue->counter_format) ||
                         delivery->message->data[part->counter.offset] == '0';
        size_t size =
            number_write(number, dialogue->counter_format, is_padded ? part->counter.size : 1,
                         (int64_t)delivery->count + dialogue->counter_base);
        replace(delivery, &rest, part->counter, (struct bytes){number, size});
    }
    memcpy(delivery->data + delivery->size, rest.data, rest.size);
    delivery->size += rest.size;
}

static struct bytes unread(const struct deliveries *queue, struct delivery *delivery, bool is_more)
{
    make_data(queue->stream->node->dialogue, delivery);
    struct bytes rest =
        bytes_from((struct bytes){delivery->data, delivery->size}, delivery->offset);
    struct served served = {.kind = is_more ? SERVED_MORE : SERVED_DATA,
                            .message = delivery->message - plan->messages,
                            .transaction =
                                delivery->part ? delivery->part->transaction : NO_TRANSACTION,
                            .id_offset = delivery->first_id.offset,
                            .id_size = delivery->offset ? 0 : delivery->first_id.size};
    if (!delivery->was_read)
        deliveries_report(queue->stream, served, rest);
    delivery->was_read = true;
    return rest;
}

/* Parts of one message that follow each other still come together. */
static bool continues(const struct delivery *delivery)
{
    const struct delivery *next = delivery->next;
    return next && next->message == delivery->message && next->part == delivery->part + 1;
}

long deliveries_read(struct deliveries *queue, struct transfer *transfer, struct receipt *receipt)
{
    struct delivery *delivery = queue->first;
    bool peeks = transfer->flags & MSG_PEEK, is_packet = stream_has_packets(queue->stream);
    bool wants_all = transfer->flags & MSG_WAITALL && !peeks && !is_packet;
    size_t done = 0;
    message_was_read(delivery->message - plan->messages);
    if (!delivery->offset && !(delivery->part && delivery->part->bytes.offset))
        receipt->message = delivery->message;
    for (bool goes_on = true; goes_on && delivery;) {
        struct bytes rest = unread(queue, delivery, done);
        size_t size = MIN(rest.size, transfer->size - done);
        transfer_store(transfer, done, rest.data, size);
        done += size;
        receipt->full_size = is_packet ? rest.size : done;
        goes_on = done < transfer->size && (wants_all || continues(delivery));
        delivery->offset += peeks ? 0 : size;
        if (!peeks && (is_packet || size == rest.size))
            pop(queue);
        delivery = peeks ? delivery->next : queue->first;
    }
    return is_packet && transfer->flags & MSG_TRUNC ? receipt->full_size : done;
}

uint64_t deliveries_waiting(struct deliveries *queue)
{
    uint64_t size = 0;
    if (kernel.hooks->input)
        kernel.hooks->input(queue->first->message - plan->messages);
    for (struct delivery *delivery = queue->first;; delivery = delivery->next) {
        size += unread(queue, delivery, size).size;
        if (!continues(delivery))
            return size;
    }
}
