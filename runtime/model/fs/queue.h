/* The bytes that wait in a pipe, a socket or a terminal, as a list of packets. */
#pragma once
#include "model/fs/transfer.h"

struct packet {
    struct packet *next;
    void *extra; /* what came with it on a socket */
    uint32_t start, end, capacity;
    bool is_whole; /* one read takes all of it, and nothing after it */
    uint8_t data[];
};

struct queue {
    struct packet *first, *last;
    size_t bytes;
    uint32_t count;
};

/* Adds a packet with room for capacity bytes, and fills size of them from the transfer. */
struct packet *queue_push(struct queue *queue, size_t capacity, const struct transfer *transfer,
                          size_t offset, size_t size);
struct packet *queue_push_bytes(struct queue *queue, const void *bytes, size_t size);
/* Adds to the last packet, if that has room. */
bool queue_append(struct queue *queue, const struct transfer *transfer, size_t offset, size_t size);
/* Removes this much of the first packet, and the packet if nothing is left of it. */
void queue_consume(struct queue *queue, size_t size);
void queue_pop(struct queue *queue);
void queue_clear(struct queue *queue);
/* Reads across packets, up to the end of one that is whole. The rest of that one stays. */
size_t queue_read(struct queue *queue, const struct transfer *transfer);

static inline size_t packet_size(const struct packet *packet)
{
    return packet->end - packet->start;
}
