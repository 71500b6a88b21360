/* The bytes that wait to be read from a peer whose replies no longer come as recorded. */
#pragma once
#include "model/fs/recorded.h"

/* A part of a reply, with the id and the count that it is to have. */
struct delivery {
    struct delivery *next;
    const struct message *message;
    const struct reply_part *part; /* NULL for all of an inserted message */
    uint8_t *data;                 /* made when it is first read */
    uint32_t size, offset, count;
    struct span first_id; /* in data */
    bool was_read;
    uint8_t id_size, id[ID_LIMIT];
};

struct deliveries {
    const struct stream *stream;
    struct delivery *first, *last;
    uint32_t added;
};

struct delivery *deliveries_add(struct deliveries *queue, const struct message *message,
                                const struct reply_part *part, struct bytes id, uint32_t count);
/* The first that a patch has not dropped, or NULL. */
struct delivery *deliveries_first(struct deliveries *queue);
/* These need there to be one. */
long deliveries_read(struct deliveries *queue, struct transfer *transfer, struct receipt *receipt);
uint64_t deliveries_waiting(struct deliveries *queue);

/* Where an offset in a recorded message lies in the message as the patch has it. */
size_t deliveries_moved(const struct message *message, size_t offset);
/* Tells Python what the peer does, if it has asked. */
void deliveries_report(const struct stream *stream, struct served served, struct bytes data);
