/* Pipes and socket pairs with both ends in the process. They carry the bytes that it writes. */
#pragma once
#include "model/fs/transfer.h"

long pipe_create(const struct call *call);
long pipe_read(struct description *description, struct transfer *transfer);
long pipe_write(struct description *description, const struct transfer *transfer);
uint64_t pipe_waiting(const struct object *object);
struct readiness pipe_readiness(const struct description *description);
/* Sends SIGPIPE as the kernel would, and returns EPIPE. */
long pipe_broken(const struct transfer *transfer);
