/* Reading, writing and readiness, for every kind of object. */
#pragma once
#include "model/fs/transfer.h"

long io_read(struct description *description, struct transfer *transfer);
long io_write(struct description *description, struct transfer *transfer);
/* Updates the model after a recorded read of this many bytes. */
void io_follow_read(struct description *description, size_t size, int flags);
/* With wants_input, also notes what the calling thread would wait for. Not for epoll objects. */
struct readiness io_readiness(struct description *description, bool wants_input);
