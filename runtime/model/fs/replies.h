/* A peer that answers. A stream serves its messages as recorded while the program asks as recorded.
 * From the first difference on, each request gets the reply to the recorded request that it
 * matches. One that matches none gets nothing, unless the patch has changed this peer. */
#pragma once
#include "model/fs/recorded.h"

/* Whether a part of the next message replies to a request that has been sent. */
bool replies_are_owed(const struct stream *stream);
/* Sets stream->replies. */
void replies_start(struct stream *stream);
/* For one more connection to a recorded peer. NULL if that takes no more. */
struct stream *replies_connect_again(const struct node *node);
/* Before bytes_sent counts it. The destination may be NULL. */
void replies_hear(struct stream *stream, const struct transfer *transfer,
                  const struct address *destination);

/* As their namesakes in stream.h, once stream->replies is set. */
long replies_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt);
uint64_t replies_waiting(struct stream *stream);
struct readiness replies_readiness(struct stream *stream, uint32_t wanted);
