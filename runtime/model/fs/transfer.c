/* Copying between the program's buffers and the model. */
#include "model/fs/transfer.h"

#include <sys/socket.h>

#include "model/sched/wait.h"

void transfer_single(struct transfer *transfer, uint64_t address, uint64_t size)
{
    if (address >= RUNTIME_START || size > USER_END - address)
        model_fail(-EFAULT);
    *transfer = (struct transfer){.vector = &transfer->single,
                                  .count = 1,
                                  .size = MIN(size, TRANSFER_LIMIT),
                                  .single = {(void *)address, size}};
}

void transfer_vector(struct transfer *transfer, uint64_t vector, uint64_t count)
{
    *transfer = (struct transfer){.vector = (void *)vector, .count = count};
    if (count > VECTOR_LIMIT)
        model_fail(-EINVAL);
    for (size_t i = 0; i < count; i++) {
        struct iovec item;
        FETCH(item, &transfer->vector[i]);
        if ((long)item.iov_len < 0)
            model_fail(-EINVAL);
        if (item.iov_len && (uint64_t)item.iov_base >= RUNTIME_START)
            model_fail(-EFAULT);
        transfer->size = MIN(transfer->size + item.iov_len, TRANSFER_LIMIT);
    }
}

void transfer_store(const struct transfer *transfer, size_t offset, const void *from, size_t size)
{
    if (transfer->vector &&
        !vector_copy(transfer->vector, transfer->count, offset, (void *)from, size, true))
        model_fail(-EFAULT);
}

void transfer_fetch(const struct transfer *transfer, size_t offset, void *to, size_t size)
{
    if (!transfer->vector)
        memset(to, 0, size);
    else if (!vector_copy(transfer->vector, transfer->count, offset, to, size, false))
        model_fail(-EFAULT);
}

long io_would_block(const struct description *description, int flags)
{
    bool returns = description->flags & O_NONBLOCK || flags & MSG_DONTWAIT;
    return wait_at_most(returns ? 0 : FOREVER) ?: -EAGAIN;
}

void transfer_zero(const struct transfer *transfer, size_t offset, size_t size)
{
    static const uint8_t zeros[PAGE];
    for (size_t done = 0; done < size; done += sizeof zeros)
        transfer_store(transfer, offset + done, zeros, MIN(sizeof zeros, size - done));
}
