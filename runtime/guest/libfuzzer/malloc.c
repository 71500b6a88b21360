/* A library of its own, for a harness with no sanitizer to tell limits.c of each allocation. */
#include <dlfcn.h>
#include <stdbool.h>

#include "preload.h"

static void *find(const char *name)
{
    /* dlsym may call calloc, and copes if that fails. */
    static volatile bool is_looking;
    if (is_looking)
        return NULL;
    is_looking = true;
    void *function = dlsym(RTLD_NEXT, name);
    is_looking = false;
    return function;
}

#define FORWARD(type, name, parameters, arguments, size)                                           \
    static type(*next_##name) parameters;                                                          \
    __attribute__((constructor)) static void find_##name(void)                                     \
    {                                                                                              \
        next_##name = find(#name);                                                                 \
    }                                                                                              \
    EXPORTED type name parameters                                                                  \
    {                                                                                              \
        if (!next_##name)                                                                          \
            find_##name();                                                                         \
        envfuzz_note_allocation(size);                                                             \
        return next_##name ? next_##name arguments : 0;                                            \
    }

/* clang-format off */
FORWARD(void *, malloc, (size_t size), (size), size)
FORWARD(void *, calloc, (size_t count, size_t size), (count, size), count * size)
FORWARD(void *, realloc, (void *old, size_t size), (old, size), size)
FORWARD(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), size)
FORWARD(int, posix_memalign, (void **block, size_t unit, size_t size), (block, unit, size), size)
