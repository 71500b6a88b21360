/* What sockets.c and traffic.c share. */
#pragma once
#include "model/fs/descriptors.h"

/* Fails with ENOTSOCK. */
struct description *socket_description(int fd);
/* Stores as much of the address as *size_address allows, then sets that to the full size. */
void socket_store_address(uint64_t to, uint64_t size_address, struct bytes address);
