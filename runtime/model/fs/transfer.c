/* Copying between the program's buffers and the model. */
#include "model/fs/transfer.h"

struct transfer transfer_of_buffer(const void *buffer, size_t size)
{
    if ((uint64_t)buffer >= RUNTIME_START || size > USER_END - (uint64_t)buffer)
        kernel_fail(-EFAULT);
    return (struct transfer){.buffer = (void *)buffer, .size = MIN(size, TRANSFER_LIMIT)};
}

struct transfer transfer_of_vector(const struct iovec *vector, size_t count)
{
    struct transfer transfer = {.vector = vector, .count = count};
    if (count > VECTOR_LIMIT)
        kernel_fail(-EINVAL);
    for (size_t i = 0; i < count; i++) {
        struct iovec item = FETCH(&vector[i]);
        if ((long)item.iov_len < 0)
            kernel_fail(-EINVAL);
        if (item.iov_len && (uint64_t)item.iov_base >= RUNTIME_START)
            kernel_fail(-EFAULT);
        transfer.size = MIN(transfer.size + item.iov_len, TRANSFER_LIMIT);
    }
    return transfer;
}

struct transfer transfer_of_kernel(void *buffer, size_t size)
{
    return (struct transfer){.buffer = buffer, .size = size, .is_kernels = true};
}

void transfer_limit(struct transfer *transfer)
{
    if (kernel.outside.transferred)
        transfer->size = MIN(transfer->size, kernel.outside.transferred);
}

bool transfer_is_granted(void)
{
    return kernel.outside.transferred;
}

static void copy(const struct transfer *transfer, size_t offset, void *flat, size_t size,
                 bool stores)
{
    for (size_t i = 0; size && i < (transfer->vector ? transfer->count : 1); i++) {
        struct iovec item = transfer->vector ? FETCH(&transfer->vector[i])
                                             : (struct iovec){transfer->buffer, offset + size};
        size_t skipped = MIN(offset, item.iov_len), taken = MIN(size, item.iov_len - skipped);
        void *place = item.iov_base + skipped;
        if (transfer->is_kernels && transfer->buffer)
            memcpy(stores ? place : flat, stores ? flat : place, taken);
        else if (!transfer->is_kernels)
            stores ? store(place, flat, taken) : fetch(flat, place, taken);
        offset -= skipped;
        flat += taken;
        size -= taken;
    }
}

void transfer_store(const struct transfer *transfer, size_t offset, const void *from, size_t size)
{
    copy(transfer, offset, (void *)from, size, true);
}

void transfer_fetch(const struct transfer *transfer, size_t offset, void *to, size_t size)
{
    copy(transfer, offset, to, size, false);
}

void transfer_zero(const struct transfer *transfer, size_t offset, size_t size)
{
    static const uint8_t zeros[PAGE];
    for (size_t done = 0; done < size; done += sizeof zeros)
        transfer_store(transfer, offset + done, zeros, MIN(sizeof zeros, size - done));
}

long transfer_discard(const struct transfer *transfer, int console)
{
    uint8_t bytes[PAGE];
    bool is_shown = console && kernel.hooks->output;
    for (size_t done = 0; done < transfer->size; done += sizeof bytes) {
        size_t size = is_shown ? MIN(sizeof bytes, transfer->size - done) : 1;
        transfer_fetch(transfer, done, bytes, size);
        if (is_shown)
            kernel.hooks->output(console, (struct bytes){bytes, size});
    }
    return transfer->size;
}
