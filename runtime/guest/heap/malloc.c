/* The C library's allocation functions, with glibc's edge cases. C++'s new and delete call them. */
#include <malloc.h>
#include <stdlib.h>

#include "guest/heap/heap.h"
#include "guest/heap/next.h"

#define ALSO_AS(name, original)                                                                    \
    EXPORT __typeof__(original) name __attribute__((alias(#original), copy(original)))

/* An overflow gives a size that no allocation can have. */
static size_t product(size_t a, size_t b)
{
    size_t result;
    return __builtin_mul_overflow(a, b, &result) ? SIZE_MAX : result;
}

EXPORT void *malloc(size_t size)
{
    return heap_allocate(size, USUAL_ALIGNMENT, false, CALLER);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return heap_allocate(product(count, size), USUAL_ALIGNMENT, true, CALLER);
}

EXPORT void free(void *pointer)
{
    heap_free(pointer, CALLER);
}

static void *resize(void *pointer, size_t size, struct frame caller)
{
    if (size || !pointer)
        return heap_resize(pointer, size, USUAL_ALIGNMENT, false, caller);
    heap_free(pointer, caller);
    return NULL;
}

EXPORT void *realloc(void *pointer, size_t size)
{
    return resize(pointer, size, CALLER);
}

EXPORT void *reallocarray(void *pointer, size_t count, size_t size)
{
    return resize(pointer, product(count, size), CALLER);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    size_t power = USUAL_ALIGNMENT;
    while (power && power < alignment)
        power *= 2;
    if (power)
        return heap_allocate(size, power, false, CALLER);
    errno = EINVAL;
    return NULL;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *pointer = heap_allocate(size, alignment, false, CALLER);
    if (pointer)
        *result = pointer;
    return pointer ? 0 : ENOMEM;
}

EXPORT void *valloc(size_t size)
{
    return heap_allocate(size, PAGE, false, CALLER);
}

EXPORT void *pvalloc(size_t size)
{
    return heap_allocate(MAX(size, ROUND_UP(size, PAGE)), PAGE, false, CALLER);
}

EXPORT size_t malloc_usable_size(void *pointer)
{
    return heap_size(pointer);
}

ALSO_AS(aligned_alloc, memalign);
ALSO_AS(cfree, free);
ALSO_AS(__libc_malloc, malloc);
ALSO_AS(__libc_calloc, calloc);
ALSO_AS(__libc_realloc, realloc);
ALSO_AS(__libc_free, free);
ALSO_AS(__libc_memalign, memalign);

/* jemalloc's own functions, which programs that link to it mix with those above. */

#define JEMALLOC_ALIGNMENT(flags) (1UL << ((flags) & 0x3f))
#define JEMALLOC_ZEROES(flags) ((flags) & 0x40)

EXPORT void *mallocx(size_t size, int flags)
{
    return heap_allocate(size, JEMALLOC_ALIGNMENT(flags), JEMALLOC_ZEROES(flags), CALLER);
}

EXPORT void *rallocx(void *pointer, size_t size, int flags)
{
    return heap_resize(pointer, size, JEMALLOC_ALIGNMENT(flags), JEMALLOC_ZEROES(flags), CALLER);
}

/* No block has room to spare, and none changes its size in place. */
EXPORT size_t nallocx(size_t size)
{
    return size;
}

ALSO_AS(sallocx, malloc_usable_size);
ALSO_AS(xallocx, malloc_usable_size);
ALSO_AS(dallocx, free);
ALSO_AS(sdallocx, free);
