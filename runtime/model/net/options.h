/* Socket options. */
#pragma once
#include "model/net/socket.h"

/* The value of one that is an int. */
int socket_option(const struct socket *socket, int level, int name);
/* SO_RCVTIMEO or SO_SNDTIMEO, in nanoseconds. FOREVER if it is not set. */
uint64_t socket_timeout(const struct socket *socket, int name);

struct linger socket_linger(const struct socket *socket);

long options_set(struct socket *socket, int level, int name, const void *value, unsigned size);
long options_get(struct socket *socket, int level, int name, void *value, unsigned *size);
/* Whether the machine's settings decide the value, so that the recording is needed for it. */
bool options_depend_on_machine(int level, int name);
