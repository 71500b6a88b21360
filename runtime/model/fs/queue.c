/* Adding and removing packets. */
#include "model/fs/queue.h"

struct packet *queue_push(struct queue *queue, size_t capacity, const struct transfer *transfer,
                          size_t offset, size_t size)
{
    struct packet *packet = kernel_allocate_block(sizeof *packet + capacity);
    *packet = (struct packet){.end = size, .capacity = capacity};
    transfer_fetch(transfer, offset, packet->data, size);
    *(queue->first ? &queue->last->next : &queue->first) = packet;
    queue->last = packet;
    queue->bytes += size;
    queue->count++;
    return packet;
}

struct packet *queue_push_bytes(struct queue *queue, const void *bytes, size_t size)
{
    struct transfer transfer = transfer_of_kernel((void *)bytes, size);
    return queue_push(queue, size, &transfer, 0, size);
}

bool queue_append(struct queue *queue, const struct transfer *transfer, size_t offset, size_t size)
{
    struct packet *last = queue->first ? queue->last : NULL;
    if (!last || last->is_whole || last->end + size > last->capacity)
        return false;
    transfer_fetch(transfer, offset, last->data + last->end, size);
    last->end += size;
    queue->bytes += size;
    return true;
}

void queue_consume(struct queue *queue, size_t size)
{
    struct packet *packet = queue->first;
    packet->start += size;
    queue->bytes -= size;
    if (packet_size(packet))
        return;
    queue->first = packet->next;
    queue->count--;
    kernel_free_block(packet, sizeof *packet + packet->capacity);
}

void queue_pop(struct queue *queue)
{
    queue_consume(queue, packet_size(queue->first));
}

void queue_clear(struct queue *queue)
{
    while (queue->first)
        queue_pop(queue);
}

size_t queue_read(struct queue *queue, const struct transfer *transfer)
{
    size_t done = 0;
    for (bool stops = false; queue->first && done < transfer->size && !stops;) {
        const struct packet *packet = queue->first;
        size_t size = MIN(packet_size(packet), transfer->size - done);
        transfer_store(transfer, done, packet->data + packet->start, size);
        stops = packet->is_whole;
        done += size;
        queue_consume(queue, size);
    }
    return done;
}
