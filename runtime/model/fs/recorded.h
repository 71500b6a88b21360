/* A stream's queue of recorded messages, and when each of them arrives. */
#pragma once
#include "model/fs/file.h"

struct stream {
    const struct node *node;        /* NULL if the recording has nothing for it */
    const struct message *early;    /* a message that arrived early, in place of a dropped one */
    const struct message *inserted; /* one that a patch has put after the message `next` */
    struct replies *replies;        /* once the program has not asked as recorded: see replies.h */
    struct stream *plaintext, *carrier; /* of a TLS client: each is the other's */
    uint64_t offset;                    /* in the next message */
    uint64_t bytes_sent;
    uint32_t next, insertions, writes;
    uint32_t reconnections; /* further connections that were made from its node */
    bool is_shut;           /* the program sends no more */
};

/* What one read has taken. */
struct receipt {
    const struct message *message; /* NULL if it began in the middle of one */
    size_t full_size;
};

/* node may be NULL. */
struct stream *stream_of(const struct node *node);
struct stream *stream_of_node(uint32_t index);
/* Passes over bytes that the process has already got from itself. */
void stream_skip(struct stream *stream, uint64_t size);

bool stream_has_packets(const struct stream *stream);
/* Whether the program has read its recorded end. */
bool stream_is_closed(const struct stream *stream);
/* Whether its next message is a reply to what has not been sent. */
bool stream_is_held_up(struct stream *stream);
/* Time moves on to this message. */
void stream_arrive(const struct message *message);

/* Whether its next message has arrived. */
bool stream_has_come(struct stream *stream);
/* Whether replies depend on what the program sends. */
bool stream_matches_requests(const struct stream *stream);
/* Whether the patch changes a message of this node's peer, on any connection. */
bool stream_is_changed(const struct node *node);

/* The next message if it has arrived. Otherwise NULL, and the thread is noted as waiting for it. */
const struct message *stream_peek(struct stream *stream);
/* A reply is delayed, letting timers fire first, if the program has not sent the request yet. */
uint64_t stream_due_time(const struct message *message);
/* Before a write: the next message arrives now if, when recorded, it came before this write. */
void stream_expect_write(struct stream *stream);
/* The recorded random bytes in their order, and then made-up ones. */
long stream_read_random(struct stream *stream, const struct transfer *transfer);

/* As their namesakes in stream.h, until stream->replies is set. */
long recorded_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt);
uint64_t recorded_waiting(struct stream *stream);
struct readiness recorded_readiness(struct stream *stream, uint32_t wanted);
