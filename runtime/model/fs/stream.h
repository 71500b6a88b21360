/* Inputs that come over time: each socket, terminal and pipe whose other end is another process has
 * its own queue of recorded messages, served in whatever order the program now asks. */
#pragma once
#include "model/fs/recorded.h"

extern const struct file_operations stream_operations;
/* The latest write to a peer that answers. */
extern struct last_send {
    struct stream *stream;
    const struct task *task;
} stream_last_send;

struct file *stream_open(struct inode *inode, const struct node *node, int flags);

/* The program sends this to the other end. The destination may be NULL. */
void stream_send(struct stream *stream, const struct transfer *transfer,
                 const struct address *destination);
void stream_shut(struct stream *stream);

/* -EAGAIN if nothing has arrived. */
long stream_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt);
/* What FIONREAD reports. */
uint64_t stream_waiting(struct stream *stream);
/* Only the events of reading. */
struct readiness stream_readiness(struct stream *stream, uint32_t wanted);
