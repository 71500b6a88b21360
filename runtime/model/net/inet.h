/* TCP and UDP, over IPv4 and IPv6. */
#pragma once
#include "model/net/socket.h"

extern const struct family tcp_family, udp_family;
