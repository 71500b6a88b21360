/* The addresses of TCP and UDP sockets, and which socket has which. */
#pragma once
#include <netinet/in.h>

#include "model/net/socket.h"

/* An IPv4 address is held in its IPv6 form. */
struct endpoint {
    struct in6_addr host;
    uint16_t port; /* in the order of the network */
};

struct endpoint endpoint_of(const struct address *address);
struct address endpoint_address(struct endpoint endpoint, int domain);
/* Fails unless it is an address that such a socket can use. */
struct endpoint endpoint_checked(const struct socket *socket, const struct address *address);
bool endpoint_is_ipv4(struct endpoint endpoint);
bool endpoint_is_any(struct endpoint endpoint);
/* Whether it is an address of this machine, as far as the world shows. */
bool endpoint_is_local(struct endpoint endpoint);
/* Where a packet for it goes: the address of any host stands for loopback. */
struct endpoint endpoint_as_destination(struct endpoint endpoint);

bool ports_are_in_use(const struct socket *socket, struct endpoint endpoint);
/* Gives the socket this local address, with a free port if it has none. */
long ports_bind(struct socket *socket, struct endpoint endpoint);
/* The program's own socket of this type that gets what the one sends to the other, or NULL. */
struct socket *ports_receiver(int type, struct endpoint from, struct endpoint to);
