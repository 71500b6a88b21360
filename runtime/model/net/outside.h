/* Matching sockets to recorded ones. A new socket is taken for the next recorded one of its kind,
 * until bind or connect shows that it is a different one. */
#pragma once
#include "model/net/addresses.h"
#include "model/net/socket.h"

/* The recorded socket that was bound to this address, or else the one that it is taken for. It
 * gets that one's traffic. NULL if there is none. */
const struct node *outside_bind(struct socket *socket, const struct address *address);
/* Gives it the traffic of the one that it is taken for. */
void outside_attach(struct socket *socket);
/* The same for an unconnected socket that sends a datagram. */
void outside_attach_for(struct socket *socket, const struct address *destination);
/* Whether a recorded socket connected to another process at this address. */
bool outside_has_peer(struct socket *socket, const struct address *address);
/* For one more netlink socket than were recorded, which takes the address of one of those. NULL
 * if there is none. */
struct stream *outside_ask_kernel_again(int type, int protocol);
/* Goes on from there, with the recorded result. */
long outside_connect(struct socket *socket, const struct address *address);
long outside_send(struct socket *socket, const struct transfer *transfer);

/* For families of which the model knows only what was recorded. */
extern const struct family recorded_family;
