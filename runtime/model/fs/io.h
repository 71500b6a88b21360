/* Reading, writing and readiness, for every kind of object. */
#pragma once
#include "model/fs/transfer.h"

long io_read(struct description *description, struct transfer *transfer);
long io_write(struct description *description, struct transfer *transfer);
/* Keeps up with a recorded read or write of this many bytes. */
void io_follow_read(struct description *description, size_t size, int flags);
/* Also notes what the calling thread would be waiting for, if it wants input. Not for epoll. */
struct readiness io_readiness(struct description *description, bool wants_input);
