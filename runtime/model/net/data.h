/* Moving bytes between the program's own sockets. */
#pragma once
#include "model/net/socket.h"

/* The room in the peer's queue that this socket may fill. */
long data_room(const struct socket *socket);
bool data_is_writable(const struct socket *socket);
/* The ancillary data of what the current thread sends. */
struct ancillary data_ancillary(const struct socket *socket, const struct transfer *transfer);

/* To the socket's peer. Waits for room. */
long data_send_bytes(struct socket *socket, struct transfer *transfer);
void data_send_packet(struct socket *receiver, const struct transfer *transfer,
                      struct ancillary ancillary);
/* From the socket's queue, which is not empty. */
long data_receive_bytes(struct socket *socket, struct transfer *transfer, size_t done);
long data_receive_packet(struct socket *socket, struct transfer *transfer);
