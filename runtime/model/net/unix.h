/* Unix domain sockets, as unix(7) describes them. */
#pragma once
#include "model/net/socket.h"

extern const struct family unix_family;
