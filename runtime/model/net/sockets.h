/* What making sockets and using them have in common. */
#pragma once
#include "model/fs/descriptors.h"

/* Fails with ENOTSOCK. */
struct description *socket_description(int fd);
/* As much as fits in the room that size_address gives, and then the true size. */
void socket_store_address(uint64_t to, uint64_t size_address, struct bytes address);
