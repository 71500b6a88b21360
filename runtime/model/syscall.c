/* Copying from and to the program. */
#include "model/syscall.h"

#include "base/guest.h"
#include "intercept/local.h"

long serve_locally(void)
{
    struct call call = thread_call();
    local_serve(&call);
    return call.result;
}

void fetch(void *to, const void *from, size_t size)
{
    if (size && ((uint64_t)from >= RUNTIME_START || !guest_copy(to, from, size)))
        kernel_fail(-EFAULT);
}

void store(void *to, const void *from, size_t size)
{
    bool (*copy)(void *, const void *, size_t) = kernel.outside.store ?: guest_copy;
    if (size && ((uint64_t)to >= RUNTIME_START || !copy(to, from, size)))
        kernel_fail(-EFAULT);
}

size_t fetch_length(const char *text, size_t limit, long too_long)
{
    long length = (uint64_t)text < RUNTIME_START ? guest_strnlen(text, limit) : -1;
    if (length < 0 || (size_t)length == limit)
        kernel_fail(length < 0 ? -EFAULT : too_long);
    return length;
}
