/* Following the program's pointers with no fault handler: the kernel does the copying. */
#include "base/guest.h"

#include "base/sys.h"

/* Small, to save stack. It divides a page, so an aligned chunk is wholly readable or not at all. */
#define CHUNK 256

bool guest_copy(void *to, const void *from, size_t size)
{
    struct iovec target = {to, size}, source = {(void *)from, size};
    long thread = sys(gettid);
    return sys(process_vm_readv, thread, &target, 1, &source, 1, 0) == (long)size;
}

long guest_strnlen(const char *text, size_t limit)
{
    size_t length = 0;
    while (length < limit) {
        char chunk[CHUNK];
        size_t size = MIN(limit - length, CHUNK - (uintptr_t)(text + length) % CHUNK);
        if (!guest_copy(chunk, text + length, size))
            return -1;
        for (size_t i = 0; i < size; i++, length++)
            if (!chunk[i])
                return length;
    }
    return length;
}
