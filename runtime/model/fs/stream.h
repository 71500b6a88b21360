/* Inputs that come over time: each socket, terminal and pipe whose other end is another process has
 * its own queue of recorded messages, served in whatever order the program now asks. */
#pragma once
#include "model/fs/file.h"

struct stream {
    const struct node *node;        /* NULL if the recording has nothing for it */
    const struct message *early;    /* a message that arrived early, in place of a dropped one */
    const struct message *inserted; /* one that a patch has put after the message `next` */
    uint64_t offset;                /* in the next message */
    uint64_t bytes_sent;
    uint32_t next, insertions;
};

/* What one read has taken. */
struct receipt {
    const struct message *message; /* NULL if it began in the middle of one */
    size_t full_size;
};

extern const struct file_operations stream_operations;

/* node may be NULL. */
struct stream *stream_of(const struct node *node);
struct stream *stream_of_node(uint32_t index);
struct file *stream_open(struct inode *inode, const struct node *node, int flags);
/* Passes over bytes that the process has already got from itself. */
void stream_skip(struct stream *stream, uint64_t size);

/* The next message if it has arrived. Otherwise NULL, and the thread is noted as waiting for it. */
const struct message *stream_peek(struct stream *stream);
/* -EAGAIN if nothing has arrived. */
long stream_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt);
/* What FIONREAD reports. */
uint64_t stream_waiting(struct stream *stream);
/* Only the events of reading. */
struct readiness stream_readiness(struct stream *stream, uint32_t wanted);
/* A reply is delayed, letting timers fire first, if the program has not sent the request yet. */
uint64_t stream_due_time(const struct message *message);
/* Before a write: the next message arrives now if, when recorded, it came before this write. */
void stream_expect_write(struct stream *stream);
/* The recorded random bytes in their order, and then made-up ones. */
long stream_read_random(struct stream *stream, const struct transfer *transfer);
