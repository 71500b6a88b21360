/* Inputs that come over time: each socket, terminal and outside pipe has its own queue of
 * recorded messages, served in whatever order the program now asks. */
#pragma once
#include "model/fs/transfer.h"

bool stream_is_connection(const struct object *object);
/* The next message if it is there to be had, or else NULL after noting it as awaited. */
const struct message *stream_peek(struct object *object);
long stream_read(struct description *description, struct transfer *transfer);
/* The program is about to write on, so what came before it did that in the recording comes now. */
void stream_expect_write(struct object *object);
/* What FIONREAD reports. */
uint64_t stream_waiting(struct object *object);
struct readiness stream_readiness(struct description *description, bool wants_input);
/* The recorded random bytes in their order, and then made-up ones. */
long random_read(struct object *object, const struct transfer *transfer);
