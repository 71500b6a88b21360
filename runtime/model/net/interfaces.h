/* Network interfaces that the recording does not show. The model then has loopback alone, as the
 * sandbox of a native run does. */
#pragma once
#include "model/net/socket.h"

/* For a NETLINK_ROUTE socket: lists the links and the addresses. */
extern const struct family route_family;

/* The SIOCGIF ioctls. */
long interfaces_control(uint32_t request, void *argument);
