/* Copying a socket's address from and to the program, and comparing two. */
#pragma once
#include <sys/socket.h>

#include "model/syscall.h"

bool address_is_same(const struct address *a, const struct address *b);

static inline struct address address_fetch(const void *given, int size)
{
    struct address address = {size, {0}};
    if (size < 0 || (size_t)size > sizeof(struct sockaddr_storage))
        kernel_fail(-EINVAL);
    fetch(address.bytes, given, size);
    return address;
}

/* size says how much room there is, and is set to the whole size. */
static inline void address_store(void *to, unsigned *size, struct address address)
{
    int room = FETCH(size);
    if (room < 0)
        kernel_fail(-EINVAL);
    store(to, address.bytes, MIN((uint32_t)room, address.size));
    STORE(size, address.size);
}
