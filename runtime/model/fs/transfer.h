/* What reading and writing have in common for every kind of file. */
#pragma once
#include <poll.h>

#include "model/fs/descriptors.h"

#define TRANSFER_LIMIT 0x7ffff000UL

/* The program's side of a read or write. */
struct transfer {
    const struct iovec *vector; /* NULL: the bytes are dropped, or are zeros */
    size_t count;
    size_t size;
    int flags; /* MSG_* */
    bool has_address;
    /* Set by a read from a socket. */
    const struct message *message;
    size_t full_size;
    struct iovec single;
};

void transfer_single(struct transfer *transfer, uint64_t address, uint64_t size);
void transfer_vector(struct transfer *transfer, uint64_t vector, uint64_t count);
/* Copy to or from the program, offset bytes into the transfer. They fail with EFAULT. */
void transfer_store(const struct transfer *transfer, size_t offset, const void *from, size_t size);
void transfer_zero(const struct transfer *transfer, size_t offset, size_t size);
void transfer_fetch(const struct transfer *transfer, size_t offset, void *to, size_t size);

/* The result of a call that would block: BLOCKED, or -EAGAIN if it is non-blocking. */
long io_would_block(const struct description *description, int flags);

struct readiness {
    uint32_t events; /* POLL* */
    /* Changes whenever more data arrives, which is what edge-triggered epoll reports. */
    uint64_t stamp;
};
