/* The buffers of one read or write, whatever the kind of file. */
#pragma once
#include "model/syscall.h"

#define TRANSFER_LIMIT 0x7ffff000UL

struct transfer {
    const struct iovec *vector; /* NULL if there is only the one buffer */
    void *buffer;
    size_t count, size;
    uint64_t position;               /* in a file that has positions */
    int flags;                       /* MSG_ flags */
    bool is_kernels;                 /* the buffer is the kernel's; without one, bytes only count */
    bool is_spliced;                 /* by sendfile, which does not wait once it has moved some */
    bool appends, overwrites;        /* whatever O_APPEND says */
    struct socket_message *envelope; /* the address and control data of a call on a socket */
};

struct transfer transfer_of_buffer(const void *buffer, size_t size);
struct transfer transfer_of_vector(const struct iovec *vector, size_t count);
struct transfer transfer_of_kernel(void *buffer, size_t size);
/* For files with an other end: moves no more than the recorded call did, if this is one. */
void transfer_limit(struct transfer *transfer);
/* Whether the recording shows that there was room for it all. */
bool transfer_is_granted(void);

/* Copy to or from the buffers, offset bytes into them. They fail with EFAULT. */
void transfer_store(const struct transfer *transfer, size_t offset, const void *from, size_t size);
void transfer_zero(const struct transfer *transfer, size_t offset, size_t size);
void transfer_fetch(const struct transfer *transfer, size_t offset, void *to, size_t size);
/* Discards what is written, unless the user is shown it. A bad buffer still gives EFAULT. */
long transfer_discard(const struct transfer *transfer, int console);
