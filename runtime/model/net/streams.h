/* Inputs that come over time: each socket, terminal and outside pipe has its own queue of
 * recorded messages, served in whatever order the program now asks. */
#pragma once
#include "model/fs/transfer.h"

bool stream_is_connection(const struct object *object);
/* The next message if it has arrived. Otherwise NULL, and the thread is noted as waiting for it. */
const struct message *stream_peek(struct object *object);
long stream_read(struct description *description, struct transfer *transfer);
/* Before a write: the next message arrives now if, when recorded, it came before this write. */
void stream_expect_write(struct object *object);
/* What FIONREAD reports. */
uint64_t stream_waiting(struct object *object);
struct readiness stream_readiness(struct description *description, bool wants_input);
/* The recorded random bytes in their order, and then made-up ones. */
long random_read(struct object *object, const struct transfer *transfer);
